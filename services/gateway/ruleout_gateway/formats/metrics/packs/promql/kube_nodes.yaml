by: [node]
shared: true
rules:
  - metric: kube_node_status_condition
    where: condition="Ready",status="true"
    name: kube_node_ready
