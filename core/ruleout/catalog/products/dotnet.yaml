name: .NET
runtime: true

queries:
  promql:
    # prometheus-net, and the runtime's own meter since .NET 9.
    replicas: true
    claims: (dotnet|system_runtime|system_net|microsoft_aspnetcore|process_runtime_dotnet|prometheus_net|kestrel|aspnetcore)_.*|process_(private_memory_bytes|open_handles|num_threads)
    rules:
      - {metric: (dotnet_)?process_(memory_)?working_set_bytes, name: dotnet_working_set_bytes, merge: true}
      - {metric: dotnet_process_cpu_time_seconds_total|dotnet_gc_pause_time_seconds_total, read: [rate]}
      - metric: dotnet_thread_pool_queue_length(_total)?|system_runtime_threadpool_queue_length
        name: dotnet_thread_pool_queue_length
        merge: true
      - {metric: http_requests_received_total, read: [rate, failures]}

series:
  dotnet_working_set_bytes: {signal: memory}
  dotnet_process_cpu_time_seconds_per_second: {signal: cpu, floor: 0.05}
  dotnet_gc_pause_time_seconds_per_second: {signal: memory, floor: 0.05}
  dotnet_thread_pool_queue_length: {signal: queue, floor: 20}
  http_requests_received_per_second: {signal: traffic}
  http_requests_received_error_percent: {signal: errors, floor: 1}
