# SPDX-License-Identifier: GPL-2.0-only
# Alert rules for Prometheus, on the output of "rdsx metrics".
groups:
  - name: rdsx
    rules:
      # An association that nobody needs is not tried again, so it may stay down.
      - alert: RdsxPeerDown
        expr: >-
          rdsx_association_needed == 1
          and ignoring (state) rdsx_association_state{state="up"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.remote }}"
          description: Run 'rdsx doctor {{ $labels.remote }}' there.

      - alert: RdsxRailDown
        expr: rdsx_rail_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Rail {{ $labels.rail }} of {{ $labels.instance }} has no link or no device"
          description: Run 'rdsx rail list' and 'rdma link' there.

      # While the whole peer is down, its own alert says all.
      - alert: RdsxPathDown
        expr: >-
          rdsx_path_state{state="down"} == 1
          and ignoring (state, rail, remote_rail) rdsx_association_state{state="up"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "No connection from {{ $labels.rail }} to {{ $labels.remote_rail }}"
          description: >-
            Other rails carry the traffic. Run 'rdsx doctor {{ $labels.remote }}'
            on {{ $labels.instance }}.

      # One failure takes all lanes, so this counts the periods that had any.
      # What one host ends in good order, the other sees as ended by its peer.
      - alert: RdsxConnectionsBreak
        expr: >-
          count_over_time((increase(
          rdsx_association_resets_total{cause!~"on_request|by_peer"}[4m]) > 0)[15m:2m]) > 4
        labels:
          severity: warning
        annotations:
          summary: "Connections to {{ $labels.remote }} keep breaking ({{ $labels.cause }})"
          description: Run 'rdsx monitor {{ $labels.remote }}' on {{ $labels.instance }}.

      - alert: RdsxOperationsFail
        expr: >-
          sum without (status)
          (rate(rdsx_association_operations_total{status!~"success|canceled"}[5m]))
          > 0.01 * sum without (status) (rate(rdsx_association_operations_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 1% of the RDMA operations on {{ $labels.remote }} fail"
          description: >-
            rdsx_association_operations_total of {{ $labels.instance }} has their
            statuses. A remote_error is a dead cookie, or a wrong range or right.

      - alert: RdsxPeerCongested
        expr: rate(rdsx_association_congested_seconds_total[5m]) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A program on {{ $labels.remote }} reads too slowly"
          description: Run 'rdsx ports' on {{ $labels.remote }} to find it.

      - alert: RdsxModuleNotLoaded
        expr: rdsx_module_loaded == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not loaded rdsx"
          description: Run 'rdsx doctor' there.

      - alert: RdsxMetricsStale
        expr: time() - rdsx_metrics_timestamp_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: "The metrics of rdsx on {{ $labels.instance }} are out of date"
          description: Run 'systemctl status rdsx-metrics' there.

      - alert: RdsxMetricsIncomplete
        expr: rdsx_unlisted > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "Some associations or paths of {{ $labels.instance }} have no metrics"
          description: Give 'rdsx metrics' a larger --count there.
