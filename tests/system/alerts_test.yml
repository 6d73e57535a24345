# Unit tests of config/monitoring/alerts.yml, for `promtool test rules`.
rule_files: [../../config/monitoring/alerts.yml]
tests:
  - name: a busy, healthy pipeline raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="coalesced"}', values: 1x20 0 1x40}
      - {series: 'coalesced_pipeline_state{pipeline="p", state="running"}', values: 1x60}
      - {series: 'coalesced_pipeline_state{pipeline="p", state="waiting"}', values: 0x18 1x2 0x40}
      - {series: 'coalesced_oldest_unwritten_seconds{pipeline="p"}', values: 1x60}
      - {series: 'coalesced_lag_events{pipeline="p"}', values: 50000x18 900000x2 50000x40}
      - {series: 'coalesced_dead_letters_total{pipeline="p"}', values: 3x60}
      - {series: 'coalesced_restarts_total{pipeline="p"}', values: 0x18 2x42}
      - {series: 'coalesced_events_applied_total{pipeline="p"}', values: 0+1000x60}
      - {series: 'coalesced_column_values_total{pipeline="p", column="busy"}', values: 0+1000x60}
      - {series: 'coalesced_column_values_total{pipeline="p", column="rare"}', values: 0x10 5x50}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="coalesced"}', values: 0x60}
      - {series: 'coalesced_pipeline_state{pipeline="stopped", state="stopped"}', values: 1x60}
      - {series: 'coalesced_pipeline_state{pipeline="waiting", state="waiting"}', values: 1x60}
      - {series: 'coalesced_oldest_unwritten_seconds{pipeline="held"}', values: 0+60x60}
      - {series: 'coalesced_lag_events{pipeline="slow"}', values: 0+5000x60}
      - {series: 'coalesced_lag_events{pipeline="catching up"}', values: 9000000-5000x60}
      - {series: 'coalesced_dead_letters_total{pipeline="refused"}', values: 0x55 1x5}
      - {series: 'coalesced_restarts_total{pipeline="flapping"}', values: 0+2x60}
      - {series: 'coalesced_events_applied_total{pipeline="renamed"}', values: 0+1000x60}
      - {series: 'coalesced_column_values_total{pipeline="renamed", column="likes"}', values: 0+1000x30 30000x30}
      - {series: 'coalesced_fields_ignored_total{pipeline="renamed", field="like_count"}', values: _x31 1000+1000x29}
      - {series: 'coalesced_fields_ignored_total{pipeline="once", field="typo"}', values: _x55 1x5}
      - {series: 'coalesced_fields_ignored_total{pipeline="mended", field="typo"}', values: 1x60}
    promql_expr_test:
      - expr: sum by (alertname, pipeline) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {value: 1, labels: '{alertname="CoalescedDown"}'}
          - {value: 1, labels: '{alertname="CoalescedPipelineStopped", pipeline="stopped"}'}
          - {value: 1, labels: '{alertname="CoalescedPipelineWaiting", pipeline="waiting"}'}
          - {value: 1, labels: '{alertname="CoalescedWritesOverdue", pipeline="held"}'}
          - {value: 1, labels: '{alertname="CoalescedLagRising", pipeline="slow"}'}
          - {value: 1, labels: '{alertname="CoalescedDeadLetters", pipeline="refused"}'}
          - {value: 1, labels: '{alertname="CoalescedRestarting", pipeline="flapping"}'}
          - {value: 1, labels: '{alertname="CoalescedFieldIgnored", pipeline="renamed"}'}
          - {value: 1, labels: '{alertname="CoalescedFieldIgnored", pipeline="once"}'}
          - {value: 1, labels: '{alertname="CoalescedColumnStarved", pipeline="renamed"}'}
