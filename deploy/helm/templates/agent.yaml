{{- if .Values.agent.folder }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tabmate.agentConfigMap" . }}
  labels: {{- include "tabmate.labels" (list . "agent") | nindent 4 }}
immutable: true
binaryData:
  {{- range $path, $content := include "tabmate.agentFiles" . | fromJson }}
  {{ include "tabmate.agentKey" $path | quote }}: {{ quote $content }}
  {{- end }}
{{- end }}
