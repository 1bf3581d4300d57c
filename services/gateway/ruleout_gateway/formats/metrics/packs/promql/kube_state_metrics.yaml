claims: kube_.*|kubelet_.*
rules:
  - metric: kube_pod_container_status_restarts_total
    by: [exported_pod, pod]
    read: [sum]
  - metric: kube_deployment_status_replicas_(available|unavailable)
    by: [deployment]
  - metric: kube_statefulset_status_replicas_ready
    by: [statefulset]
  - metric: kube_daemonset_status_number_ready
    by: [daemonset]
  - metric: kubelet_volume_stats_(used_bytes|capacity_bytes|inodes_used|inodes)
    by: [persistentvolumeclaim]
