by: [host]
rules:
  - metric: system\.cpu\.user
    name: host.cpu.user_percent
  - metric: system\.mem\.pct_usable
    name: host.memory.available_share
  - metric: system\.disk\.in_use
    name: host.disk.used_share
    query: max:$metric{$scope} by {$by}
