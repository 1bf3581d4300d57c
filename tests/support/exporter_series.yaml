# Series under the names and labels of real exporters, by job. An entry is `a,b {labels}`, or `prefix*a,b {labels}`
# for metrics with a common prefix. A `_bucket` gets its `le` labels from the generator, and a job its `up`.
web:
  - process_cpu_seconds_total,process_resident_memory_bytes,process_open_fds,process_max_fds,process_start_time_seconds
  - app_info {version="1.2"}
  - target_info {service_version="1.2"}
  - http_requests_total,http_request_duration_seconds_count,http_request_duration_seconds_bucket {code="500"}
  - http_requests_total {code="200"}
  - checkout_*latency_seconds_bucket,errors_total,restarts_total,messages_total,queue_depth,workers_busy,workers_max
  - go_*goroutines,sql_in_use_connections,sql_max_open_connections,sql_wait_duration_seconds_total,threads
otel:
  - http_server_request_duration_seconds_*bucket,count {http_response_status_code="503"}
  - http_client_request_duration_seconds_*bucket,count {http_response_status_code="200",server_address="web"}
  - db_client_*operation_duration_seconds_bucket,connection_count,connection_max,connection_pending_requests,connection_timeouts_total
  - messaging_process_duration_seconds_bucket
  - traces_spanmetrics_*calls_total,latency_bucket {service="web",status_code="STATUS_CODE_ERROR"}
flask:
  - flask_http_request_duration_seconds_*count,bucket {status="500"}
  - django_http_responses_total_by_status_total {status="500"}
  - django_*http_requests_latency_including_middlewares_seconds_bucket,db_query_duration_seconds_bucket,db_new_connection_errors_total
spring:
  - jvm_memory_*used_bytes,max_bytes {area="heap",id="G1 Old Gen"}
  - jvm_gc_pause_seconds_sum,process_files_open_files,process_files_max_files,process_cpu_usage
  - tomcat_threads_*busy_threads,config_max_threads {name="http-nio-8080"}
  - hikaricp_connections_*active,max,pending,timeout_total {pool="HikariPool-1"}
  - http_server_requests_seconds_*count,sum {status="500",outcome="SERVER_ERROR"}
express:
  - nodejs_*eventloop_lag_p99_seconds,heap_size_used_bytes
  - http_requests_total {status="502"}
aspnet:
  - dotnet_*process_memory_working_set_bytes,process_cpu_time_seconds_total,gc_pause_time_seconds_total,thread_pool_queue_length_total
  - http_requests_received_total {code="500"}
kubelet:
  - container_*cpu_usage_seconds_total,cpu_cfs_throttled_periods_total,cpu_cfs_periods_total,oom_events_total {pod="web-0",image="web"}
  - container_*memory_working_set_bytes,spec_memory_limit_bytes,network_receive_bytes_total,fs_reads_bytes_total {pod="web-0",image="web"}
  - kubelet_volume_stats_*used_bytes,capacity_bytes,inodes_used,inodes {persistentvolumeclaim="data"}
kube-state-metrics:
  - kube_pod_container_status_restarts_total {pod="web-0"}
  - kube_deployment_status_replicas_available {deployment="web"}
  - kube_statefulset_status_replicas_ready {statefulset="web"}
  - kube_daemonset_status_number_ready {daemonset="web"}
  - kube_node_status_condition {node="worker",condition="Ready",status="true"}
node:
  - node_cpu_seconds_total {cpu="0",mode="idle"}
  - node_filesystem_*avail_bytes,free_bytes,size_bytes,files,files_free,readonly {mountpoint="/srv",fstype="tmpfs"}
  - node_*memory_MemAvailable_bytes,memory_MemTotal_bytes,disk_io_time_seconds_total,netstat_Tcp_RetransSegs,boot_time_seconds
  - node_*pressure_io_waiting_seconds_total,pressure_memory_waiting_seconds_total,vmstat_oom_kill,exporter_build_info
  - node_nf_conntrack_entries,node_nf_conntrack_entries_limit
  - node_uname_info {nodename="worker"}
postgres:
  - process_cpu_seconds_total,go_goroutines
  - pg_*up,settings_max_connections,settings_default_transaction_read_only,replication_lag_seconds,postmaster_start_time_seconds
  - pg_stat_activity_*count,max_tx_duration {datname="shop",state="active",wait_event_type="Lock"}
  - pg_stat_activity_*count,max_tx_duration {datname="shop",state="idle in transaction"}
  - pg_locks_count {mode="accessexclusivelock"}
  - pg_locks_count {mode="sharelock"}
  - pg_stat_database_*deadlocks,xact_commit,tup_returned,active_time,active_time_seconds_total,blks_hit {datname="shop"}
  - pg_static {short_version="15.2.0"}
pgbouncer:
  - pgbouncer_*up,used_clients,config_max_client_connections
  - pgbouncer_*pools_client_waiting_connections,pools_client_maxwait_seconds,pools_server_active_connections {database="shop"}
  - pgbouncer_*databases_pool_size,stats_queries_pooled_total {database="shop"}
mysql:
  - mysql_*up,global_variables_max_connections,global_variables_read_only
  - mysql_global_status_*threads_connected,threads_running,innodb_row_lock_current_waits,uptime,aborted_clients
  - mysql_global_status_*slow_queries,innodb_row_lock_waits,table_locks_waited,queries
  - mysql_global_status_connection_errors_total {error="max_connections"}
  - mysql_global_status_handlers_total {handler="read_rnd_next"}
  - mysql_info_schema_processlist_threads {state="waiting_for_table_metadata_lock"}
  - mysql_slave_status_*seconds_behind_master,slave_io_running,slave_sql_running
mongodb:
  - mongodb_*up,ss_opcounters,ss_uptime,ss_globalLock_currentQueue,mongod_replset_member_replication_lag
  - mongodb_ss_connections {conn_type="current"}
  - mongodb_connections {state="current"}
  - mongodb_ss_opLatencies_*latency,ops {op_type="reads"}
redis:
  - redis_*up,memory_used_bytes,memory_max_bytes,connected_clients,config_maxclients,start_time_seconds,master_link_up
  - redis_*evicted_keys_total,rejected_connections_total,commands_processed_total,commands_duration_seconds_total,commands_total
  - redis_errors_total {err="OOM"}
  - redis_errors_total {err="READONLY"}
  - redis_instance_info {redis_version="7.0.15"}
memcached:
  - memcached_*up,current_connections,max_connections,current_bytes,limit_bytes,uptime_seconds
  - memcached_*commands_total,items_evicted_total,connections_rejected_total,connections_listener_disabled_total
  - memcached_version {version="1.6.18"}
elasticsearch:
  - elasticsearch_cluster_health_*up,unassigned_shards,number_of_pending_tasks
  - elasticsearch_cluster_health_status {color="red"}
  - elasticsearch_jvm_memory_*used_bytes,max_bytes {area="heap",name="es-0"}
  - elasticsearch_*filesystem_data_available_bytes,filesystem_data_size_bytes,breakers_tripped {name="es-0"}
  - elasticsearch_*thread_pool_rejected_count,thread_pool_queue_count,indices_search_query_total,indices_search_query_time_seconds
  - elasticsearch_clusterinfo_version_info {version="8.1.0"}
kafka:
  - kafka_consumergroup_*lag,members {consumergroup="billing"}
  - kafka_*brokers,topic_partition_under_replicated_partition,topic_partition_current_offset
rabbitmq:
  - rabbitmq_queue_*messages_ready,messages_unacked,consumers {queue="orders"}
  - rabbitmq_*up,connections,process_open_fds,process_max_fds,process_resident_memory_bytes,resident_memory_limit_bytes
  - rabbitmq_*alarms_memory_used_watermark,alarms_free_disk_space_watermark,erlang_uptime_seconds
  - rabbitmq_global_messages_*received_total,redelivered_total
  - rabbitmq_build_info {rabbitmq_version="3.10.8"}
nats:
  - gnatsd_varz_*connections,max_connections,mem,in_msgs,slow_consumers,jetstream_stats_storage,jetstream_config_max_storage
  - jetstream_consumer_num_*pending,redelivered {consumer_name="billing"}
etcd:
  - etcd_server_*has_leader,quota_backend_bytes,proposals_pending,proposals_failed_total
  - etcd_*mvcc_db_total_size_in_bytes,disk_wal_fsync_duration_seconds_bucket,network_peer_round_trip_time_seconds_bucket
  - etcd_server_version {server_version="3.4.23"}
haproxy:
  - haproxy_*up,process_current_connections,process_max_connections,process_start_time_seconds
  - haproxy_*frontend_http_responses_total,backend_http_responses_total {proxy="web",code="5xx"}
  - haproxy_frontend_*current_sessions,limit_sessions {proxy="web"}
  - haproxy_backend_*connection_errors_total,retry_warnings_total,response_time_average_seconds,current_queue {proxy="web"}
  - haproxy_backend_client_aborts_total {proxy="web"}
  - haproxy_server_status {proxy="web",server="web-1",state="DOWN"}
  - haproxy_server_up {backend="web",server="web-1"}
nginx:
  - nginx_*up,http_requests_total,connections_active,connections_accepted,connections_handled
ingress-nginx:
  - nginx_ingress_controller_*requests,request_duration_seconds_bucket {service="web",status="502"}
  - nginx_ingress_controller_ssl_expire_time_seconds {host="shop.example"}
  - nginx_ingress_controller_config_*last_reload_successful,last_reload_successful_timestamp_seconds
traefik:
  - traefik_entrypoint_*requests_total,request_duration_seconds_bucket {entrypoint="web",code="502"}
  - traefik_service_*requests_total,request_duration_seconds_bucket,retries_total {service="web@docker",code="502"}
  - traefik_service_server_up {service="web@docker",url="http://10.0.0.5:80"}
  - traefik_*tls_certs_not_after,config_last_reload_success
envoy:
  - envoy_http_downstream_rq_*xx,time_bucket {envoy_http_conn_manager_prefix="ingress",envoy_response_code_class="5"}
  - envoy_cluster_upstream_rq_xx {envoy_cluster_name="web",envoy_response_code_class="5"}
  - envoy_cluster_upstream_*rq_time_bucket,cx_connect_fail,rq_timeout,rq_retry,rq_pending_overflow {envoy_cluster_name="web"}
  - envoy_cluster_membership_*healthy,total {envoy_cluster_name="web"}
linkerd-proxy:
  - response_*total,latency_ms_bucket {deployment="web",direction="inbound",classification="failure",status_code="200"}
  - response_total {deployment="web",direction="outbound",classification="success",dst_deployment="cart"}
  - identity_cert_expiration_timestamp_seconds {deployment="web"}
istio:
  - istio_*requests_total,request_duration_milliseconds_bucket {destination_workload="web",reporter="destination",response_code="503"}
  - istio_requests_total {destination_workload="web",reporter="source",response_code="503",response_flags="UF"}
coredns:
  - coredns_dns_*responses_total,requests_total,request_duration_seconds_bucket {rcode="SERVFAIL"}
blackbox:
  - probe_*success,ssl_earliest_cert_expiry,duration_seconds,http_status_code
cert-manager:
  - certmanager_certificate_*expiration_timestamp_seconds,ready_status {name="shop",condition="False"}
