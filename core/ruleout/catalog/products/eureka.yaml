name: Eureka
priority: 130
ports: [8761]
server_pattern: eureka
client_pattern: eureka
