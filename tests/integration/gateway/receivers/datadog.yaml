samples:
  nodata-no-service:
    events: ["firing None 11:30:00"]
  recovered:
    events: ["resolved checkout 10:09:00"]
    resolves: triggered
  template:
    events: []
  triggered:
    events: ["firing checkout 09:42:00"]
