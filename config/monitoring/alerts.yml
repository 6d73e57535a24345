# Prometheus alert rules. The runbook in operations.md says what to do about each.
# CoalescedDown expects the scrape job to be called "coalesced".
groups:
  - name: coalesced
    rules:
      - alert: CoalescedDown
        expr: up{job="coalesced"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer; see systemctl status coalesced"

      - alert: CoalescedPipelineStopped
        expr: max by (pipeline) (coalesced_pipeline_state{state="stopped"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.pipeline }} needs an operator; coalesced status names the remedy"

      - alert: CoalescedPipelineWaiting
        expr: max by (pipeline) (coalesced_pipeline_state{state=~"starting|waiting"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.pipeline }} waits for PostgreSQL or Kafka; coalesced status says why"

      # Raise the threshold if a window is longer than a minute or so.
      - alert: CoalescedWritesOverdue
        expr: max by (pipeline) (coalesced_oldest_unwritten_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} has an event unwritten for {{ $value | humanizeDuration }}"

      # The lowest lag of ten minutes ignores the sawtooth that a window makes.
      - alert: CoalescedLagRising
        expr: |
          min_over_time(sum by (pipeline) (coalesced_lag_events)[10m:1m])
            > 10000 + min_over_time(sum by (pipeline) (coalesced_lag_events)[10m:1m] offset 10m)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} is falling behind its topic"

      - alert: CoalescedDeadLetters
        expr: sum by (pipeline) (increase(coalesced_dead_letters_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} has new dead letters; see coalesced dead list"

      # A series starts above zero, which increase() does not count.
      - alert: CoalescedFieldIgnored
        expr: |
          sum by (pipeline, field) (
            increase(coalesced_fields_ignored_total[15m]) > 0
              or coalesced_fields_ignored_total unless coalesced_fields_ignored_total offset 15m)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} drops field {{ $labels.field }}; feed a column, or list it in ignore_fields"

      # Over the last day a tenth of all events fed the column, and now none does.
      - alert: CoalescedColumnStarved
        expr: |
          sum by (pipeline, column) (increase(coalesced_column_values_total[15m])) == 0
            and on (pipeline) sum by (pipeline) (increase(coalesced_events_applied_total[15m])) > 1000
            and sum by (pipeline, column) (increase(coalesced_column_values_total[1d]))
              > on (pipeline) group_left sum by (pipeline) (increase(coalesced_events_applied_total[1d])) / 10
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} no longer gets values for column {{ $labels.column }}"

      - alert: CoalescedRestarting
        expr: sum by (pipeline) (increase(coalesced_restarts_total[15m])) > 10
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} keeps going back to its checkpoints; see the journal"
