name: Cassandra
priority: 60
ports: [9042]
server_pattern: cassandra|scylla
client_pattern: cassandra|datastax|gocql|and/or password are incorrect

identity:
  kind: store
  names: [cassandra]

rejections:
  auth_failure: provided username \S+ and/or password are incorrect

span_tokens: cassandra
