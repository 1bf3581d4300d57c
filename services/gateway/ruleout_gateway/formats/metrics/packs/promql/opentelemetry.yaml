# OpenTelemetry's HTTP, RPC, database and messaging conventions, old and new, in Prometheus' spelling.
claims: (http|rpc)_(server|client)_(request_|response_)(body_)?size.*|target_info|otelcol_.*
rules:
  - metric: (http|rpc)_server_(request_|call_)?duration(_milliseconds|_seconds)?_bucket
    read: [p50, p95]
  - metric: (http|rpc)_server_(request_|call_)?duration(_milliseconds|_seconds)?_count
    read: [rate, failures]
    name: \1_server_requests
  - metric: (http|rpc)_client_(request_|call_)?duration(_milliseconds|_seconds)?_bucket
    read: [p95]
    keep: [peer, peer_service, server_address, net_peer_name]
  - metric: (http|rpc)_client_(request_|call_)?duration(_milliseconds|_seconds)?_count
    read: [failures]
    name: \1_client_requests
    keep: [peer, peer_service, server_address, net_peer_name]
  - metric: db_client_operation_duration_seconds_bucket
    read: [p95]
  - metric: db_client_connections?_(count|usage)
    where: db_client_connection_state!="idle",state!="idle"
    read: [sum]
    name: db_pool_connections_used
  - metric: db_client_connections?_max
    read: [sum]
    name: db_pool_connections_max
  - metric: db_client_connections?_pending_requests
    read: [sum]
  - metric: db_client_connections?_timeouts_total
    read: [rate]
  - metric: messaging_process_duration_seconds_bucket
    read: [p95]
