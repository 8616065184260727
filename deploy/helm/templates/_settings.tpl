{{/* Takes the root and the names of settings. Gives some text if any of them is set, openly or from a Secret. */}}
{{- define "tabmate.isSet" -}}
{{- $values := (first .).Values }}
{{- range $name := rest . }}
  {{- if get $values.settings $name }}yes{{ end }}
  {{- range $values.secrets }}{{ if eq .name $name }}yes{{ end }}{{ end }}
{{- end }}
{{- end }}

{{- define "tabmate.hasSignIn" -}}
{{ include "tabmate.isSet" (list . "OPENID_URL" "API_KEYS") }}
{{- end }}

{{- define "tabmate.hasProvider" -}}
{{ include "tabmate.isSet" (list . "OPENAI_API_KEY" "OPENAI_API_BASE" "OPENAI_BASE_URL" "OPENROUTER_API_KEY") }}
{{- end }}

{{- define "tabmate.hasOutsideRedis" -}}
{{ include "tabmate.isSet" (list . "REDIS_URL") }}
{{- end }}

{{/* A value as a setting is written. Helm itself would write 1000000 as 1e+06. */}}
{{- define "tabmate.text" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else if kindIs "slice" . }}{{ join "," . }}
{{- else if not (kindIs "invalid" .) }}{{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes a variable's `name`, its `secret`, and perhaps a `key`. */}}
{{- define "tabmate.fromSecret" -}}
- name: {{ .name | quote }}
  valueFrom:
    secretKeyRef: {name: {{ .secret | quote }}, key: {{ .key | default .name | quote }}}
{{- end }}

{{- define "tabmate.env" -}}
{{- $host := include "tabmate.host" . }}
{{- $hosts := list (include "tabmate.name" .) $host (printf "%s.cluster.local" $host) }}
{{- $hosts = concat $hosts (list (.Values.httpRoute).host .Values.ingress.host (include "tabmate.text" .Values.settings.ALLOWED_HOSTS)) }}
{{- $settings := dict "HOME" "/home/tabmate" "METRICS_PORT" "9100" "ALLOWED_HOSTS" (compact $hosts) }}
{{- if include "tabmate.agentVolume" . }}
  {{- $_ := set $settings "AGENT_DIR" "/agent" }}
{{- end }}
{{- range $name, $value := .Values.settings }}
  {{- if not (hasKey $settings $name) }}{{ $_ := set $settings $name $value }}{{ end }}
{{- end }}
{{- range $name, $value := $settings }}
{{- /* Kubernetes reads $(NAME) as a variable, and $$ as one dollar. */}}
{{- with include "tabmate.text" $value | replace "$" "$$" }}
- name: {{ $name | quote }}
  value: {{ quote . }}
{{- end }}
{{- end }}
{{- range .Values.secrets }}
{{ include "tabmate.fromSecret" . }}
{{- end }}
{{- if not (include "tabmate.hasOutsideRedis" .) }}
{{ include "tabmate.fromSecret" (merge (dict "name" "REDIS_PASSWORD") .Values.redis.password) }}
- name: REDIS_URL
  value: redis://:$(REDIS_PASSWORD)@{{ include "tabmate.name" . }}-redis:6379
- {name: REDIS_REWRITE, value: "true"}
{{- end }}
{{- end }}
