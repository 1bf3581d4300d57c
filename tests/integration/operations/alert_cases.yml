# For `promtool test rules`. Each case lists every alert that fires, so its look-alikes must stay silent.
rule_files: [../../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: ordinary work, with a burst, a rare failure and a source that narrows its ranges
    interval: 1m
    input_series:
      - &ready {series: 'ruleout_ready{instance="a"}', values: 1x60}
      - {series: 'ruleout_ready{instance="b"}', values: 1x26 0 0 1x30}
      - {series: 'ruleout_backlog_messages{group="scorer"}', values: 0x26 90 40 10 0x30}
      - {series: 'ruleout_investigations_total{outcome="cause"}', values: 0+5x60}
      - {series: 'ruleout_investigations_total{outcome="failed"}', values: 0x20 1x40}
      - {series: 'ruleout_missed_deadlines_total{stage="observe"}', values: 3x60}
      - {series: ruleout_dead_letters, values: 2x10 0x50}
      - {series: 'ruleout_source_calls_total{source="loki", outcome="ok"}', values: 0+10x60}
      - {series: 'ruleout_source_calls_total{source="loki", outcome="refused"}', values: 0+10x60}
      - {series: 'ruleout_source_calls_total{source="loki", outcome="failed"}', values: 0+1x60}
      - {series: 'ruleout_model_calls_total{model="m", outcome="failed"}', values: 0x60}
      - {series: 'ruleout_model_spent_today{unit="dollars"}', values: 5x60}
      - {series: 'ruleout_model_daily_cap{unit="dollars"}', values: 20x60}
      - {series: 'ruleout_judged_verdicts{judgement="right"}', values: 2x60}
      - {series: 'ruleout_judged_verdicts{judgement="wrong"}', values: 8x60}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, instance, group, stage, source, model, unit) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: nothing is scraped any more
    interval: 1m
    input_series:
      - {series: 'ruleout_ready{instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="RuleoutDown"}', value: 1}]}

  - name: one process is cut off, and a backlog stays though a scrape is missed
    interval: 1m
    input_series:
      - *ready
      - {series: 'ruleout_ready{instance="b"}', values: 1x10 0x20}
      - {series: 'ruleout_backlog_messages{instance="a", group="agents-network"}', values: 0x10 5 9 14 stale 30+5x10}
      - {series: 'ruleout_backlog_messages{instance="a", group="scorer"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="RuleoutNotReady", instance="b"}', value: 1}
          - {labels: '{alertname="RuleoutWorkersSaturated", group="agents-network"}', value: 1}

  - name: failures, across a restart that resets the counters
    interval: 1m
    input_series:
      - *ready
      - {series: 'ruleout_investigations_total{outcome="cause"}', values: 0+1x10 0+1x10}
      - {series: 'ruleout_investigations_total{outcome="failed"}', values: 0x5 2x4 0x10}
      - {series: 'ruleout_missed_deadlines_total{stage="conclude"}', values: 0x5 2x4 0x10}
      - {series: 'ruleout_dead_letters{instance="a"}', values: 0x5 2x15}
      - {series: 'ruleout_dead_letters{instance="b"}', values: 0x5 2x15}
      - {series: 'ruleout_source_calls_total{source="loki", outcome="denied"}', values: 0+4x20}
      - {series: 'ruleout_source_calls_total{source="jaeger", outcome="ok"}', values: 0+40x20}
      - {series: 'ruleout_model_calls_total{model="m", outcome="failed"}', values: 0+3x20}
      - {series: 'ruleout_model_calls_total{model="m", outcome="ok"}', values: 0+1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RuleoutInvestigationsFailing"}', value: 1}
          - {labels: '{alertname="RuleoutDeadlinesMissed", stage="conclude"}', value: 1}
          - {labels: '{alertname="RuleoutDeadLetters"}', value: 1}
          - {labels: '{alertname="RuleoutSourceFailing", source="loki"}', value: 1}
          - {labels: '{alertname="RuleoutModelFailing", model="m"}', value: 1}

  - name: the day's dollars run out, and midnight brings new ones
    interval: 1m
    input_series:
      - *ready
      - {series: 'ruleout_model_spent_today{instance="a", unit="dollars"}', values: 0+1x19 19x10 0x10}
      - {series: 'ruleout_model_spent_today{instance="b", unit="dollars"}', values: 0+1x19 19x10 0x10}
      - {series: 'ruleout_model_daily_cap{unit="dollars"}', values: 20x60}
      - {series: 'ruleout_model_spent_today{unit="tokens"}', values: 1000x60}
      - {series: 'ruleout_model_daily_cap{unit="tokens"}', values: 5000000x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="RuleoutCostOverBudget", unit="dollars"}', value: 1}]}
      - {expr: *firing, eval_time: 35m, exp_samples: []}

  - name: accuracy counts once twenty verdicts are judged, however many replicas report them
    interval: 1m
    input_series:
      - *ready
      - {series: 'ruleout_judged_verdicts{instance="a", judgement="right"}', values: 5x30}
      - {series: 'ruleout_judged_verdicts{instance="b", judgement="right"}', values: 5x30}
      - {series: 'ruleout_judged_verdicts{instance="a", judgement="wrong"}', values: 0+1x30}
      - {series: 'ruleout_judged_verdicts{instance="b", judgement="wrong"}', values: 0+1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="RuleoutAccuracyLow"}', value: 1}]}
