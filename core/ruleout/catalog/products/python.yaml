# prometheus_client, with prometheus-flask-exporter and django-prometheus. FastAPI follows the naming conventions.
name: Python
runtime: true

queries:
  promql:
    claims: python_.*|flask_(http|exporter)_.*|django_(http|db|migrations|model)_.*
    rules:
      - {metric: flask_http_request_duration_seconds_count, read: [rate, failures], name: flask_requests, replicas: true}
      - {metric: flask_http_request_duration_seconds_bucket, read: [p50, p95]}
      - metric: django_http_responses_total_by_status(_total)?
        read: [rate, failures]
        name: django_requests
        replicas: true
      - metric: django_http_requests_latency_including_middlewares_seconds_bucket
        read: [p50, p95]
        name: django_request_duration_seconds
      - {metric: django_db_query_duration_seconds_bucket, read: [p95]}
      - {metric: django_db_new_connection_errors_total, read: [rate]}

series:
  flask_requests_per_second: {signal: traffic}
  flask_requests_error_percent: {signal: errors, floor: 1}
  flask_http_request_duration_seconds_p50: {signal: latency, floor: 0.01}
  flask_http_request_duration_seconds_p95: {signal: latency, floor: 0.02}
  django_requests_per_second: {signal: traffic}
  django_requests_error_percent: {signal: errors, floor: 1}
  django_request_duration_seconds_p50: {signal: latency, floor: 0.01}
  django_request_duration_seconds_p95: {signal: latency, floor: 0.02}
  django_db_query_duration_seconds_p95: {signal: query_latency, floor: 0.02}
  django_db_new_connection_errors_per_second: {signal: connection_failure, floor: 0.1}
