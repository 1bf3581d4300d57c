name: Quill
ports: [7411]
url_schemes: [quill]
server_pattern: quill
client_pattern: quill|\bql-[0-9]{3}\b

rejections:
  read_only: ql-210 ledger is sealed
  connection_limit: ql-305 all seats are taken
  auth_failure: ql-401 signet not recognized
log_patterns:
  replication_lag: copyist trails the ledger
error_keywords: \bql-[0-9]{3}\b
log_levels:
  line_pattern: 'quill/([~!]) '
  aliases: {'~': info, '!': error}

metric_tokens:
  database: quill

queries:
  promql:
    shared: true
    claims: quill_.*
    rules:
      - metric: quill_append_seconds_bucket
        read: [p95]
        name: quill_append_time

commands:
  quillctl:
    value_options: [-h]
    read_only: [status, ledger list]
    reversible: [ledger unseal]

secret_options:
  quillctl: [-k SECRET, --signet=SECRET]
