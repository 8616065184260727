{{- $gateway := list . "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tabmate.name" . }}-gateway
  labels: {{- include "tabmate.labels" $gateway | nindent 4 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "tabmate.selector" $gateway | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabmate.labels" $gateway | nindent 8 }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      terminationGracePeriodSeconds: 630 # the sleep below, and then the longest answer. An idle gateway exits at once
      {{- include "tabmate.servicePod" $gateway | nindent 6 }}
          command: [tabmate, serve, gateway, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          resources: {{ toJson .Values.gateway.resources }}
          lifecycle:
            preStop: # requests still come until the ingress has learnt that this pod is going
              exec: {command: [sleep, "10"]}
          {{- include "tabmate.probes" "http" | nindent 10 }}
---
{{ include "tabmate.disruptionBudget" $gateway }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tabmate.name" . }}
  labels: {{- include "tabmate.labels" $gateway | nindent 4 }}
spec:
  selector: {{- include "tabmate.selector" $gateway | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
