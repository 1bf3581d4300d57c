samples:
  batch:
    events: ["deployment checkout 09:35:40", "flag None"]
  binary-body:
    events: ["deployment checkout 09:35:40"]
    headers:
      ce-specversion: "1.0"
      ce-id: "7"
      ce-source: ci
      ce-type: deployment.finished
      ce-time: 2026-11-17T09%3A35%3A40Z
  structured:
    events: ["deployment checkout 09:35:40"]
