name: Oracle
priority: 40
relational: true
ports: [1521]
address_prefix: jdbc:oracle:\w+:[^@\s]{0,200}@(?://)?
server_pattern: oracle-?(?:db|database|free|xe)|database/(?:free|express|enterprise)
client_pattern: \bora-\d{5}|oracle(?:db|\.jdbc)

identity:
  kind: store
  names: [oracle, oracledb]
  metrics: [oracledb_up]

rejections:
  auth_failure: \bora-(?:01017|28000|28001)\b
  connection_limit: \bora-(?:00018|00020|02391|12516|12519)\b
  disk_full:
    - \bora-(?:0165[2-4]|0168[38]|0169[12])\b  # a tablespace
    - \bora-00257\b  # the archive
  read_only: \bora-16000\b
error_keywords: ora-[0-9]
error_subtypes:
  missing_grant: ora-01031

secret_patterns:
  - hint: jdbc:oracle
    prefix: jdbc:oracle:\w{1,8}:\w{1,64}/
    secret: '[^\s@\[]{1,128}'
    suffix: '@'
