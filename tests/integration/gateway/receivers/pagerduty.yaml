samples:
  annotated:
    events: []
  ping:
    events: []
  resolved:
    events: ["resolved Checkout API 10:14:03"]
    resolves: triggered
  triggered:
    events: ["firing Checkout API 09:42:48"]
signatures:
  - sample: triggered
    signed_content: "{body}"
    headers: {X-PagerDuty-Signature: "v1=00, v1={hex}"}
