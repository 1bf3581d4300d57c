name: Apache HTTP Server

identity:
  kind: proxy
  names: [apache, apache2, httpd]
  metrics: [apache_up]
  log_pattern: '\] \[pid [0-9]+.{0,80} AH[0-9]{5}: '
  log_callee: 'attempt to connect to (\S+:[0-9]+) '
