{{- /* What values.schema.json cannot say, or not in plain words. This file makes no object. */}}

{{- $secret := list "OPENAI_API_KEY" "OPENAI_CUSTOM_HEADERS" "OPENROUTER_API_KEY" "OPENAI_WHISPER_API_KEY" "SUPABASE_SERVICE_KEY" "API_KEYS" }}
{{- $switches := list "MEMORY_ENABLED" "ALLOW_ANONYMOUS" }}
{{- range $name, $value := .Values.settings }}
  {{- $text := include "tabmate.text" $value }}
  {{- $holdsPassword := and (hasSuffix "_URL" $name) (regexMatch "://[^@]*:[^@]+@|password=" $text) }}
  {{- if or (and $text (has $name $secret)) $holdsPassword }}
    {{- fail (printf "settings.%s is a secret. Put it in a Secret, and name that under `secrets`." $name) }}
  {{- end }}
  {{- if and (kindIs "bool" $value) (not (has $name $switches)) }}
    {{- fail (printf "settings.%s is %t, which is also how YAML reads off, on, no and yes. Put it in quotes, or use --set-string." $name $value) }}
  {{- end }}
{{- end }}

{{- $named := list }}
{{- range .Values.secrets }}
  {{- if or (has .name $named) (include "tabmate.text" (get $.Values.settings .name)) }}
    {{- fail (printf "%s is given twice in `settings` and `secrets`. Keep one." .name) }}
  {{- end }}
  {{- if has .name (list "ALLOWED_HOSTS" "ALLOW_ANONYMOUS") }}
    {{- fail (printf "The chart must read %s. Move it from `secrets` to `settings`." .name) }}
  {{- end }}
  {{- $named = append $named .name }}
{{- end }}

{{- range list "HOME" "METRICS_PORT" "POD_IP" }}
  {{- if include "tabmate.isSet" (list $ .) }}
    {{- fail (printf "The chart sets %s itself. Take it out of your values." .) }}
  {{- end }}
{{- end }}

{{- $signIn := include "tabmate.hasSignIn" . }}
{{- if not (or $signIn (eq (toString .Values.settings.ALLOW_ANONYMOUS | lower) "true")) }}
  {{- fail "With no sign-in, anyone who reaches the gateway could use the copilot. Set OPENID_URL in `settings` or API_KEYS in `secrets`, or set settings.ALLOW_ANONYMOUS=true if that is what you want." }}
{{- end }}
{{- if and (include "tabmate.isSet" (list . "OPENID_URL")) (not (include "tabmate.isSet" (list . "OPENID_CLIENT_ID"))) }}
  {{- fail "OPENID_URL needs OPENID_CLIENT_ID beside it." }}
{{- end }}

{{- if and (.Values.httpRoute).host (not .Values.httpRoute.parentRefs) }}
  {{- fail "httpRoute.host needs httpRoute.parentRefs, which names your Gateway." }}
{{- end }}

{{- if gt (len (compact (list .Values.agent.folder .Values.agent.volume (include "tabmate.isSet" (list . "AGENT_DIR"))))) 1 }}
  {{- fail "Give only one of agent.folder, agent.volume and settings.AGENT_DIR." }}
{{- end }}
{{- if .Values.agent.folder }}
  {{- $files := include "tabmate.agentFiles" . | fromJson }}
  {{- if not (has "manifest.json" (keys $files | join "\n" | lower | splitList "\n")) }}
    {{- fail (printf "agent.folder: the chart has no file %s/manifest.json. Helm reads only inside the chart, so copy your agent folder there, and give its name." .Values.agent.folder) }}
  {{- end }}
  {{- /* Helm keeps the folder twice, as a file of the chart and as rendered, in one Secret of at most 1 MiB. */}}
  {{- $kilobytes := div (mul (len (toJson $files)) 3) 4000 }}
  {{- if gt $kilobytes 300 }}
    {{- fail (printf "agent.folder holds %d kB, and a Helm release has room for 300. Use agent.volume, or an image of your own." $kilobytes) }}
  {{- end }}
{{- end }}

{{- if .Values.autoscaling.enabled }}
  {{- if and $signIn (not (and .Values.autoscaling.apiKey (include "tabmate.isSet" (list . "API_KEYS")))) }}
    {{- fail "With sign-in, KEDA needs a key to read /metrics. Add one to API_KEYS, and name a Secret that holds it in autoscaling.apiKey." }}
  {{- end }}
  {{- range $name, $worker := .Values.workers }}
    {{- if gt (int $worker.replicas) (int $worker.maxReplicas) }}
      {{- fail (printf "workers.%s.replicas is more than its maxReplicas." $name) }}
    {{- end }}
  {{- end }}
{{- end }}
