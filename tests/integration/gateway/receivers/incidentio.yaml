samples:
  alert:
    events: ["firing checkout 09:42:50"]
  closed:
    events: ["resolved None 10:20:41"]
    resolves: created
  created:
    events: ["firing None 09:43:05"]
  private:
    events: []
  test-mode:
    events: []
signatures:
  - sample: alert
    secret: "whsec_{base64_key}"
    signed_content: "m1.{timestamp}.{body}"
    headers: {webhook-id: m1, webhook-timestamp: "{timestamp}", webhook-signature: "v1,AA v1,{base64}"}
