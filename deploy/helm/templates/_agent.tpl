{{/* The agent folder's files in base64, by their path inside it. */}}
{{- define "tabmate.agentFiles" -}}
{{- $folder := printf "%s/" (clean .Values.agent.folder) }}
{{- $files := dict }}
{{- range $path, $_ := .Files }}
  {{- if hasPrefix $folder $path }}
    {{- $_ := set $files (trimPrefix $folder $path) ($.Files.Get $path | b64enc) }}
  {{- end }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{/* Named for its content, so that a changed folder is rolled out, and each old pod keeps the one that it began with. */}}
{{- define "tabmate.agentConfigMap" -}}
{{ include "tabmate.name" . }}-agent-{{ include "tabmate.agentFiles" . | sha256sum | trunc 10 }}
{{- end }}

{{/* A ConfigMap's key can hold no slash, space or accent, and a path can. */}}
{{- define "tabmate.agentKey" -}}
{{ sha256sum . | trunc 8 }}-{{ regexReplaceAll "[^A-Za-z0-9.]+" (base .) "-" | trunc 200 }}
{{- end }}

{{- define "tabmate.agentVolume" -}}
{{- if .Values.agent.folder -}}
configMap:
  name: {{ include "tabmate.agentConfigMap" . }}
  defaultMode: 365 # 0555, for a script that mcp.json starts
  items:
    {{- range $path, $_ := include "tabmate.agentFiles" . | fromJson }}
    - {key: {{ include "tabmate.agentKey" $path | quote }}, path: {{ toJson $path }}}
    {{- end }}
{{- else if .Values.agent.volume }}
{{- toYaml .Values.agent.volume }}
{{- end }}
{{- end }}
