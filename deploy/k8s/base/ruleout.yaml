# Every role reads this file, so keep secrets out of it. docs/configuration.md lists the settings.
sources:
  kubernetes: {}
retention:
  data_days: 30
