samples:
  firing:
    events: ["firing checkout 09:42:10"]
  nodata:
    events: ["firing checkout 09:42:10"]
  resolved-missing-series:
    events: ["lapsed checkout 09:55:10"]
    resolves: firing
  resolved:
    events: ["resolved checkout 10:08:10"]
    resolves: firing
  test:
    events: []
signatures:
  - sample: firing
    signed_content: "{body}"
    headers: {X-Grafana-Alerting-Signature: "{hex}"}
  - sample: firing
    settings: {grafana_timestamp_header: X-Time}
    signed_content: "{timestamp}:{body}"
    headers: {X-Grafana-Alerting-Signature: "{hex}", X-Time: "{timestamp}"}
