{{- if not (include "tabmate.hasOutsideRedis" .) }}
{{- $redis := list . "redis" }}
{{- $name := printf "%s-redis" (include "tabmate.name" .) }}
{{- $megabytes := int .Values.redis.maxMemoryMB }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "tabmate.labels" $redis | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # or a pod that never became ready would not be replaced by a corrected one
  selector:
    matchLabels: {{- include "tabmate.selector" $redis | nindent 6 }}
  template:
    metadata:
      # With no version among them, an upgrade of Tabmate leaves this pod running.
      labels: {{- include "tabmate.selector" $redis | nindent 8 }}
    spec:
      {{- include "tabmate.anyPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          {{- include "tabmate.anyContainer" . | nindent 10 }}
          env: {{- include "tabmate.fromSecret" (merge (dict "name" "REDISCLI_AUTH") .Values.redis.password) | nindent 12 }}
          command:
            - sh
            - -c
            - |
              case "$REDISCLI_AUTH" in "" | *[!A-Za-z0-9._~-]*)
                echo "Redis's password goes into a URL, so it may hold only letters, digits and . _ ~ - and no line break." >&2
                exit 2
              esac
              exec redis-server - <<END
              port 6379
              requirepass $REDISCLI_AUTH
              dir /data
              appendonly yes
              save ""
              maxmemory {{ $megabytes }}mb
              maxmemory-policy noeviction
              END
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 250m, memory: {{ mul 2 $megabytes }}Mi}
            limits: {memory: {{ mul 2 $megabytes }}Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
          readinessProbe: # with a full disk it stays within reach, so that the services can name the cause
            exec: {command: [sh, -c, "redis-cli -p 6379 ping 2>&1 | grep -q -e PONG -e MISCONF"]}
            periodSeconds: 2
            timeoutSeconds: 5
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.storage }}}
---
# Not headless: an address that outlives the pod spares every service the wait for DNS.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "tabmate.labels" $redis | nindent 4 }}
spec:
  selector: {{- include "tabmate.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tabmate.labels" $redis | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tabmate.selector" $redis | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: tabmate
              app.kubernetes.io/instance: {{ .Release.Name | quote }}
      ports:
        - port: 6379
{{- end }}
