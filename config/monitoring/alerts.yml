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

      - alert: CoalescedRestarting
        expr: sum by (pipeline) (increase(coalesced_restarts_total[15m])) > 10
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pipeline }} keeps going back to its checkpoints; see the journal"
