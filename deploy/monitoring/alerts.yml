# Route these to people, not to Ruleout alone: it may be the thing that is down.
groups:
  - name: ruleout
    rules:
      - alert: RuleoutDown
        expr: absent(ruleout_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Ruleout process reports metrics
          runbook: docs/operations.md#ruleoutdown

      - alert: RuleoutNotReady
        expr: last_over_time(ruleout_ready[2m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to NATS or its store"
          runbook: docs/operations.md#ruleoutnotready

      - alert: RuleoutWorkersSaturated
        expr: max by (group) (last_over_time(ruleout_backlog_messages[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait for {{ $labels.group }}"
          runbook: docs/operations.md#ruleoutworkerssaturated

      - alert: RuleoutInvestigationsFailing
        expr: |
          sum(increase(ruleout_investigations_total{outcome="failed"}[30m]))
            / sum(increase(ruleout_investigations_total[30m])) > 0.05
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of investigations fail"
          runbook: docs/operations.md#ruleoutinvestigationsfailing

      - alert: RuleoutDeadlinesMissed
        expr: sum by (stage) (increase(ruleout_missed_deadlines_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage went on without an answer
          runbook: docs/operations.md#ruleoutdeadlinesmissed

      - alert: RuleoutDeadLetters
        expr: max(last_over_time(ruleout_dead_letters[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages could not be handled"
          runbook: docs/operations.md#ruleoutdeadletters

      - alert: RuleoutSourceFailing
        expr: |
          sum by (source) (increase(ruleout_source_calls_total{outcome=~"failed|denied"}[30m]))
            / sum by (source) (increase(ruleout_source_calls_total[30m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.source }} fail"
          runbook: docs/operations.md#ruleoutsourcefailing

      - alert: RuleoutModelFailing
        expr: |
          sum by (model) (increase(ruleout_model_calls_total{outcome="failed"}[30m]))
            / sum by (model) (increase(ruleout_model_calls_total[30m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.model }} fail"
          runbook: docs/operations.md#ruleoutmodelfailing

      # The caps are hard, so spending stops just short of them.
      - alert: RuleoutCostOverBudget
        expr: |
          max by (unit) (last_over_time(ruleout_model_spent_today[2m]))
            / (min by (unit) (last_over_time(ruleout_model_daily_cap[2m])) > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of today's {{ $labels.unit }} for models are spent"
          runbook: docs/operations.md#ruleoutcostoverbudget

      - alert: RuleoutAccuracyLow
        expr: |
          max(last_over_time(ruleout_judged_verdicts{judgement="right"}[10m]))
            / (sum(max by (judgement) (last_over_time(ruleout_judged_verdicts[10m]))) >= 20) < 0.6
        labels: {severity: info}
        annotations:
          summary: People found {{ $value | humanizePercentage }} of verdicts right
          runbook: docs/operations.md#ruleoutaccuracylow
