samples:
  alarm:
    events: ["firing None 09:43:11"]
  metric-math:
    events: ["firing None 09:43:31"]
  ok:
    events: ["resolved None 10:10:11"]
    resolves: alarm
  subscription-confirmation:
    events: []
