samples:
  degraded:
    events: ["degraded checkout-prod 09:35:40"]
  deployed:
    events: ["deployment checkout-prod 09:35:40"]
