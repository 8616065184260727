{{/* The gateway's Service, and the start of every other name. It leaves room for the suffixes that Kubernetes adds. */}}
{{- define "tabmate.name" -}}
{{- $name := contains "tabmate" .Release.Name | ternary .Release.Name (printf "%s-tabmate" .Release.Name) }}
{{- if or (gt (len $name) 40) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) }}
{{- fail "Give the release a name of at most 32 letters, digits and dashes, that begins with a letter." }}
{{- end }}
{{- $name }}
{{- end }}

{{- define "tabmate.host" -}}
{{ include "tabmate.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* These two take the root, and a component's name. */}}
{{- define "tabmate.selector" -}}
app.kubernetes.io/name: tabmate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tabmate.labels" -}}
{{ include "tabmate.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}
