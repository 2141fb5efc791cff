# For `promtool test rules`. test_deploy.py runs it.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy stream raises nothing, even at its first scrape
    interval: 1m
    input_series:
      - {series: 'up{job="minortrack"}', values: 1x20}
      - {series: 'minortrack_stream_alarm{stream="a"}', values: 0x20}
      - {series: 'minortrack_stream_sensor{stream="a"}', values: 0x20}
      - {series: 'minortrack_stream_changed{stream="a"}', values: 0x20}
      - {series: 'minortrack_stream_silent{stream="a"}', values: 0x20}
      - {series: 'minortrack_stream_quarantined{stream="a"}', values: 0x20}
      - {series: 'minortrack_stream_events_total{stream="a"}', values: 7x20}
      - {series: 'minortrack_refused_frames_total{code="gap"}', values: 2x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 0m, exp_samples: []}
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: lasting faults fire once for a stream, however many servers report it
    interval: 1m
    input_series:
      - {series: 'up{job="minortrack"}', values: 1x60}
      - {series: 'minortrack_stream_alarm{stream="a",instance="1"}', values: 0 1x59}
      - {series: 'minortrack_stream_alarm{stream="a",instance="2"}', values: 0 1x59}
      - {series: 'minortrack_stream_sensor{stream="b"}', values: 0 1x59}
      - {series: 'minortrack_stream_changed{stream="c"}', values: 0 1x59}
      - {series: 'minortrack_stream_silent{stream="d"}', values: 0 1x59}
      - {series: 'minortrack_stream_quarantined{stream="e"}', values: 0 1x59}
    promql_expr_test:
      - expr: count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="PlantFault",stream="a"}', value: 1}
          - {labels: '{alertname="SensorFault",stream="b"}', value: 1}
          - {labels: '{alertname="PlantChanged",stream="c"}', value: 1}
          - {labels: '{alertname="SensorSilent",stream="d"}', value: 1}
          - {labels: '{alertname="StreamQuarantined",stream="e"}', value: 1}

  - name: an event between two scrapes leaves a trace
    interval: 1m
    input_series:
      - {series: 'minortrack_stream_events_total{stream="a"}', values: 0 0 1x20}
    alert_rule_test:
      - alertname: NewEvent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {stream: a, severity: info}
            exp_annotations: {summary: Stream a has had an event.}
      - {alertname: NewEvent, eval_time: 15m, exp_alerts: []}

  - name: a server that refuses frames and then dies
    interval: 1m
    input_series:
      - {series: 'up{job="minortrack",instance="1"}', values: 1 1 0x5}
      - {series: 'minortrack_refused_frames_total{code="storage_full"}', values: 0 3}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="MinortrackDown"}', value: 1}
          - {labels: '{alertname="FramesRefused"}', value: 1}
