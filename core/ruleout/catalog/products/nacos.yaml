name: Nacos
priority: 120
ports: [8848, 9848]
server_pattern: nacos(?!db)
client_pattern: nacos
