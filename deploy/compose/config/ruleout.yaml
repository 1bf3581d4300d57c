# Every role reads this file, so keep secrets out of it. docs/configuration.md lists the settings.
#
# sources:
#   prometheus:
#     url: https://prometheus.example.com
#     token: ${PROMETHEUS_TOKEN}   # from deploy/compose/sources.env, which only `tools` is given
retention:
  data_days: 30
