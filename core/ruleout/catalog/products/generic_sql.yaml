# A database of an unknown product, and the messages that several products share.
name: database
priority: 1000
relational: true
server_pattern: (?<![a-z])(?:db|database)(?![a-z])|db$
client_pattern: jdbc|hikari|sql|too many connections

identity:
  client_metrics: [hikaricp_connections_active, hikaricp_active_connections, go_sql_open_connections]

rejections:
  connection_limit:
    - too many (?:connections|clients)
    - max(?:imum)? number of (?:clients|connections) (?:reached|exceeded)
  read_only:
    - in a read[ -]only transaction
    - >-
      (?:database|schema|server|connection|volume|store|table|index)(?: ["'`]\S+)? is (?:in |now )?read[ -]?only
error_subtypes:
  rejected_login: (?:sasl|scram).*authenticat

span_tokens: sql|db|database|jdbc
