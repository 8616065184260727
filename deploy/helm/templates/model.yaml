{{- if not (include "tabmate.hasProvider" .) }}
{{- $model := list . "model" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tabmate.name" . }}-model
  labels: {{- include "tabmate.labels" $model | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate} # two would take turns to announce themselves
  selector:
    matchLabels: {{- include "tabmate.selector" $model | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabmate.labels" $model | nindent 8 }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      {{- include "tabmate.servicePod" $model | nindent 6 }}
          # It announces this address in Redis, so it needs no Service.
          command: [tabmate, serve, model, --host, $(POD_IP), --port, "8081"]
          ports:
            - {name: http, containerPort: 8081}
          resources: {{ toJson .Values.model.resources }}
          readinessProbe: # it listens only once the model is downloaded, which no restart would hasten
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
{{- end }}
