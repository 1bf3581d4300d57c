name: SQL Server
priority: 30
relational: true
ports: [1433]
server_pattern: mssql|sql-?server|azure-sql
client_pattern:
  - data\.sqlclient|sql ?server|mssql
  - login failed for user|filegroup is full|log for database

identity:
  kind: store
  names: [mssql, sqlserver]
  metrics: [mssql_up]

rejections:
  auth_failure: login failed for user
  disk_full:
    - filegroup is full
    - log for database \S+ is full
  locks: lock request time out
error_subtypes:
  missing_grant: permission was denied on the object
  unknown_database: cannot open database \S+ requested
