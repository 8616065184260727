{{- range $name, $values := .Values.workers }}
{{- $worker := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tabmate.name" $ }}-{{ $name }}
  labels: {{- include "tabmate.labels" $worker | nindent 4 }}
spec:
  {{- if not $.Values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0} # a worker that stops has a ready one to hand its answers to
  selector:
    matchLabels: {{- include "tabmate.selector" $worker | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabmate.labels" $worker | nindent 8 }}
      annotations: {{ toJson $.Values.pods.annotations }}
    spec:
      terminationGracePeriodSeconds: 30
      {{- include "tabmate.servicePod" $worker | nindent 6 }}
          command: [tabmate, serve, {{ $name }}]
          ports:
            - {name: metrics, containerPort: 9100}
          resources: {{ toJson $values.resources }}
          {{- include "tabmate.probes" "metrics" | nindent 10 }}
---
{{ include "tabmate.disruptionBudget" $worker }}
{{- end }}
