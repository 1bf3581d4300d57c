samples:
  close:
    events: ["resolved checkout 10:14:10"]
    resolves: create
  create:
    events: ["firing checkout 09:42:49"]
