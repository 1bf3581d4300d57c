samples:
  deployment-status:
    events: ["deployment checkout 09:35:40"]
  deployment:
    events: []
  ping:
    events: []
  push-branch-deleted:
    events: []
  push:
    events: ["commit checkout 09:28:12"]
signatures:
  - sample: push
    signed_content: "{body}"
    headers: {X-Hub-Signature-256: "sha256={hex}"}
