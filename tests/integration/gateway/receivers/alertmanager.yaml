samples:
  firing:
    events: ["firing checkout 09:42:15", "firing checkout 09:42:45"]
  mixed:
    events: ["resolved checkout 10:07:45", "firing checkout 09:42:45"]
  no-service-label:
    events: ["firing None 09:42:15"]
  resolved:
    events: ["resolved checkout 10:13:15"]
  truncated:
    events: ["firing checkout 09:42:15", "firing checkout 09:42:15"]
