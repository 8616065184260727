{{- if (.Values.httpRoute).host }}
{{- $route := .Values.httpRoute }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ include "tabmate.name" . }}
  labels: {{- include "tabmate.labels" (list . "gateway") | nindent 4 }}
  annotations: {{ toJson ($route.annotations | default dict) }}
spec:
  parentRefs: {{- toYaml $route.parentRefs | nindent 4 }}
  hostnames: [{{ quote $route.host }}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      backendRefs:
        - {name: {{ include "tabmate.name" . }}, port: 8000}
      {{- with $route.timeout }}
      timeouts: {request: {{ quote . }}}
      {{- end }}
{{- end }}
