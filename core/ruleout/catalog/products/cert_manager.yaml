name: cert-manager

queries:
  promql:
    claims: certmanager_.*
    rules:
      # A certificate that has not been issued yet has the expiry time 0.
      - {metric: certmanager_certificate_expiration_timestamp_seconds, keep: [name], query: 'min by ($by) ($metric{$scope} > 0)'}
      - {metric: certmanager_certificate_ready_status, where: 'condition="False"', keep: [name], name: certmanager_certificate_not_ready}

series:
  certmanager_certificate_expiration_timestamp_seconds: {role: certificate_expiry}
  certmanager_certificate_not_ready: {signal: certificate_failure, floor: 1}
