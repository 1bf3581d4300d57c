# For every role but `tools`. It is bound to nothing, and its pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ruleout}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ruleout-tools}
---
# Exactly what the Kubernetes source reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ruleout-reader}
rules:
  - apiGroups: [""]
    resources: [pods, services, endpoints, events, configmaps, persistentvolumeclaims, serviceaccounts,
                resourcequotas, limitranges, nodes, persistentvolumes]
    verbs: [list]
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ruleout-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ruleout-reader}
subjects:
  - {kind: ServiceAccount, name: ruleout-tools}
