name: SQLite

rejections:
  read_only: write a readonly database
log_patterns:
  locks: database (?:table )?is locked
