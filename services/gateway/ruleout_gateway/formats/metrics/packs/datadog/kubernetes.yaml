by: [kube_deployment]
rules:
  - metric: kubernetes\.cpu\.usage\.total
    name: kubernetes.cpu.nanocores
  - metric: kubernetes\.(memory\.working_set|cpu\.cfs\.throttled\.seconds|network\.(rx|tx)_(bytes|dropped))
  - metric: kubernetes\.containers\.restarts|kubernetes_state\.deployment\.replicas_available
    query: sum:$metric{$scope} by {$by}
