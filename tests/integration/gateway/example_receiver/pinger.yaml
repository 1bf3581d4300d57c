samples:
  down:
    body: {name: ledger, up: false, at: "2026-11-17T09:42:00Z"}
    events: ["firing ledger 09:42:00"]
  up:
    body: {name: ledger, up: true, at: "2026-11-17T09:50:00Z"}
    events: ["resolved ledger 09:50:00"]
    resolves: down
signatures:
  - sample: down
    signed_content: "{body}"
    headers: {X-Pinger-Signature: "{hex}"}
