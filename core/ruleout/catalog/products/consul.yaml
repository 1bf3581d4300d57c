name: Consul
priority: 140
ports: [8500]
server_pattern: consul(?![a-z])
client_pattern: consul(?![a-z])

identity:
  names: [consul]
  metrics: [consul_up]
