name: CoreDNS
dns_server_pattern: coredns|kube-dns$

identity:
  names: [coredns]
  metrics: [coredns_build_info]

queries:
  promql:
    shared: true
    claims: coredns_.*
    rules:
      - metric: coredns_dns_responses_total
        where: rcode=~"SERVFAIL|REFUSED"
        read: [rate]
        name: coredns_dns_failures
      - metric: coredns_dns_requests_total
        read: [rate]
      - metric: coredns_(dns|proxy|forward)_request_duration_seconds_bucket
        read: [p95]
