# Prometheus alert rules for the files of verbench's --prometheus.
groups:
  - name: verbench
    rules:
      - alert: VerbenchFailed
        expr: '{__name__=~"verbench_(check|soak|suite|fabric)_exit_code"} != 0'
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} on {{ $labels.instance }} has exit code {{ $value }}"

      - alert: VerbenchBadPort
        expr: '{__name__=~"verbench_(check|soak|fabric)_port_ok"} == 0'
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ or $labels.host $labels.instance }} failed in {{ $labels.file }}"

      - alert: VerbenchTestFailed
        expr: verbench_suite_test_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.test }} failed on {{ $labels.instance }}"

      # A killed command leaves its last file. This allows for three checks, 10 minutes apart.
      - alert: VerbenchCheckStale
        expr: time() - verbench_check_last_run_timestamp_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "verbench check has not finished on {{ $labels.instance }} for 30 minutes"

      # Allow more than twice the soak's --interval.
      - alert: VerbenchSoakDied
        expr: time() - verbench_soak_last_run_timestamp_seconds > 300 and verbench_soak_running == 1
        labels: {severity: warning}
        annotations:
          summary: "The soak on {{ $labels.instance }} stopped without a verdict"
