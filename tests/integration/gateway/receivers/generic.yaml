samples:
  firing:
    body: {title: Orders hang, id: orders-1, service: orders, started_at: "2026-11-17T09:42:00Z"}
    events: ["firing orders 09:42:00"]
  resolved:
    body: {title: Orders hang, id: orders-1, service: orders, status: resolved, ended_at: "2026-11-17T09:50:00Z"}
    events: ["resolved orders 09:50:00"]
    resolves: firing
  test:
    body: {title: Orders hang, test: true}
    events: []
