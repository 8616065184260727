{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
{{- $queues := dict "llm-worker" "questions" "transcriber" "transcriptions" "interactions" "interactions" }}
{{- range $name, $values := .Values.workers }}
{{- $queue := printf "{queue=%q}" (get $queues $name) }}
{{- /* A wait is 0 until every worker is full. On waits alone, workers that just keep up would be taken away. */}}
{{- $triggers := list
  (dict "name" "queue-age" "metric" (print "tabmate_queue_age_seconds" $queue) "type" "Value" "target" $scaling.queueAgeSeconds)
  (dict "name" "running-jobs" "metric" (print "tabmate_queue_running" $queue) "type" "AverageValue" "target" $values.jobsPerReplica)
}}
{{- if eq $name "interactions" }}
  {{- $triggers = append $triggers (dict "name" "trace-lag" "metric" "tabmate_trace_lag_seconds" "type" "Value" "target" $scaling.traceLagSeconds) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "tabmate.name" $ }}-{{ $name }}
  labels: {{- include "tabmate.labels" (list $ $name) | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "tabmate.name" $ }}-{{ $name }}
  minReplicaCount: {{ $values.replicas }}
  maxReplicaCount: {{ $values.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: # a wait goes on growing while the new workers start
          policies:
            - {type: Percent, value: 100, periodSeconds: 60}
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    {{- range $triggers }}
    - type: metrics-api
      name: {{ .name }}
      metricType: {{ .type }}
      metadata:
        url: http://{{ include "tabmate.host" $ }}:8000/metrics
        format: prometheus
        valueLocation: {{ quote .metric }}
        targetValue: {{ quote .target }}
      {{- if $scaling.apiKey }}
        authMode: bearer
      authenticationRef:
        name: {{ include "tabmate.name" $ }}
      {{- end }}
    {{- end }}
{{- end }}
{{- with $scaling.apiKey }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ include "tabmate.name" $ }}
  labels: {{- include "tabmate.labels" (list $ "gateway") | nindent 4 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ quote .secret }}, key: {{ quote .key }}}
{{- end }}
{{- end }}
