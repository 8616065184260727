{{/* What every pod has, Redis's too. It meets the restricted pod security level. */}}
{{- define "tabmate.anyPod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001 # the Dockerfile's
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
enableServiceLinks: false # a Service named `metrics` would otherwise set METRICS_PORT
shareProcessNamespace: true # process 1 is then Kubernetes' own, which reaps what an MCP server leaves behind
imagePullSecrets: {{ toJson .Values.pods.imagePullSecrets }}
nodeSelector: {{ toJson .Values.pods.nodeSelector }}
tolerations: {{ toJson .Values.pods.tolerations }}
{{- end }}

{{- define "tabmate.anyContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError # so that `kubectl describe` shows a wrong setting
{{- end }}

{{/* Takes the root and a service's name. Ends inside the container, for the caller to add what is that service's own. */}}
{{- define "tabmate.servicePod" -}}
{{- $root := first . }}
{{- $pods := $root.Values.pods }}
{{- $agent := include "tabmate.agentVolume" $root -}}
{{ include "tabmate.anyPod" $root }}
{{- if $pods.serviceAccountName }}
serviceAccountName: {{ $pods.serviceAccountName | quote }}
{{- else }}
automountServiceAccountToken: false
{{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "tabmate.selector" . | nindent 8 }}
volumes:
  - {name: home, emptyDir: {}}
  - {name: tmp, emptyDir: {}}
  {{- with $agent }}
  - name: agent
    {{- nindent 4 . }}
  {{- end }}
  {{- range $pods.volumes }}
  - {{ toJson . }}
  {{- end }}
containers:
  - name: {{ last . }}
    image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ $root.Values.image.pullPolicy }}
    {{- include "tabmate.anyContainer" $root | nindent 4 }}
    workingDir: /home/tabmate
    volumeMounts:
      - {name: home, mountPath: /home/tabmate}
      - {name: tmp, mountPath: /tmp}
      {{- if $agent }}
      - {name: agent, mountPath: /agent, readOnly: true}
      {{- end }}
      {{- range $pods.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
    env:
      - name: POD_IP
        valueFrom:
          fieldRef: {fieldPath: status.podIP}
      {{- include "tabmate.env" $root | trim | nindent 6 }}
{{- end }}

{{/* Takes a port's name. Only /healthz restarts a pod, so Redis being away restarts none. */}}
{{- define "tabmate.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 3
{{- end }}

{{/* Takes the root and a service's name. */}}
{{- define "tabmate.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tabmate.name" (first .) }}-{{ last . }}
  labels: {{- include "tabmate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tabmate.selector" . | nindent 6 }}
{{- end }}
