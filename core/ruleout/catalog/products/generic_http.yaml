name: HTTP server
priority: 1000

access_logs:
  # nginx's combined format, followed by $request_time and $upstream_addr under their usual labels
  - pattern: 'HTTP/[0-9.]+" (?P<status>[0-9]{3}) [0-9]+ .*? (?:ua|upstream|upstream_addr)="?(?P<replica>[^ ",]+:[0-9]+).*? (?:rt|request_time)="?(?P<duration_s>[0-9.]+)'
  - pattern: 'HTTP/[0-9.]+" (?P<status>[0-9]{3}) [0-9]+ .*? (?:rt|request_time)="?(?P<duration_s>[0-9.]+)(?:.*? (?:ua|upstream|upstream_addr)="?(?P<replica>[^ ",]+:[0-9]+))?'
  - pattern: 'HTTP/[0-9.]+" (?P<status>[0-9]{3}) [0-9]+ .*? (?:ua|upstream|upstream_addr)="?(?P<replica>[^ ",]+:[0-9]+)(?:.*? (?:urt|upstream_response_time)="?(?P<duration_s>[0-9.]+))?'
  # The common and combined formats of Apache and nginx, optionally followed by $request_time
  - pattern: '"[A-Z]+ [^"]* HTTP/[0-9.]+" (?P<status>[0-9]{3}) [0-9-]+(?:(?: "[^"]*"){2,3} (?P<duration_s>[0-9]+\.[0-9]{3})(?: |$)|(?: |$))'
  # JSON with the variable names of nginx, Envoy or OpenTelemetry. A plain `duration` has no known unit.
  - fields:
      method: [method, request_method, http_method, http.method, http.request.method, request]
      status: [status, status_code, statusCode, response_code, http_status, http.status_code, http.response.status_code]
      duration_s: [request_time, duration_seconds]
      duration_ms: [duration_ms, latency_ms, response_time_ms, elapsed_ms, upstream_service_time]
      duration_us: [duration_us]
      upstream: [proxy_upstream_name, upstream_name, upstream_cluster, backend_name]
      replica: [upstream_addr, upstream_host]
