# Prometheus rules for minortrack. Scrape each server as the job `minortrack`.
# Every server reports every stream, so `max by (stream)` makes one alert of them.

groups:
  - name: minortrack-streams
    rules:
      - alert: PlantFault
        expr: max by (stream) (minortrack_stream_alarm) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Stream {{ $labels.stream }} is in alarm."}

      - alert: SensorFault
        expr: max by (stream) (minortrack_stream_sensor) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A channel of stream {{ $labels.stream }} is frozen or empty."}

      - alert: PlantChanged
        expr: max by (stream) (minortrack_stream_changed) == 1
        labels: {severity: warning}
        annotations: {summary: "Stream {{ $labels.stream }} has a change to acknowledge."}

      # This also catches an event that began and ended between two scrapes.
      - alert: NewEvent
        expr: max by (stream) (increase(minortrack_stream_events_total[10m])) > 0
        labels: {severity: info}
        annotations: {summary: "Stream {{ $labels.stream }} has had an event."}

      # The server judges silence by each stream's own cadence.
      - alert: SensorSilent
        expr: min by (stream) (minortrack_stream_silent) == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Stream {{ $labels.stream }} has stopped getting samples."}

      - alert: StreamQuarantined
        expr: max by (stream) (minortrack_stream_quarantined) == 1
        labels: {severity: critical}
        annotations: {summary: "Stream {{ $labels.stream }} is quarantined, and learns nothing."}

  - name: minortrack-servers
    rules:
      # The alerts above clear when no server answers, so this one must take their place.
      - alert: MinortrackDown
        expr: up{job="minortrack"} == 0 or absent(up{job="minortrack"})
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A minortrack server does not answer."}

      - alert: FramesRefused
        expr: sum by (code) (increase(minortrack_refused_frames_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Frames are being refused with {{ $labels.code }}."}
