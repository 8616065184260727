# docs/deploy.md says how to install the chart.

image:
  repository: tabmate # built from the Dockerfile, and pushed to your registry
  tag: "" # the chart's version
  pullPolicy: IfNotPresent

# Any setting of docs/settings.md, and what your tools read. Every service gets the same.
settings:
  # Whose X-Forwarded-For and X-Forwarded-Proto the gateway believes. Your proxy must be among them.
  FORWARDED_ALLOW_IPS: [10.0.0.0/8, 100.64.0.0/10, 172.16.0.0/12, 192.168.0.0/16]

# Settings that are read from Secrets of yours. Add `key` where the Secret has another name for it.
# Your list replaces this one.
# With no provider in these or in `settings`, the local model is run. With no REDIS_URL, the Redis below is.
secrets:
  - {name: API_KEYS, secret: tabmate}
  - {name: OPENAI_API_KEY, secret: tabmate}

# At most one of these. With neither, and no AGENT_DIR in `settings`, the packaged agent answers.
# In your own image, keep AGENT_DIR outside /home/tabmate. The folder is read-only: a tool may write to /tmp.
agent:
  folder: "" # a folder of up to 300 kB that you have copied into this chart. Hidden files are left out
  volume: {} # or any volume, such as {persistentVolumeClaim: {claimName: agent}}. Restart the pods after a change

# The way in, by the Gateway API. TLS belongs to the Gateway's listener.
httpRoute:
  host: "" # empty for no route
  parentRefs: [] # your Gateway, such as [{name: public, namespace: gateways, sectionName: https}]
  timeout: 660s # for a whole answer. Empty, for a controller that refuses `timeouts`
  annotations: {}

# For a cluster without the Gateway API.
ingress:
  host: "" # empty for no ingress
  className: ""
  tlsSecret: ""
  annotations: # only ingress-nginx reads these. Give another controller the same in its own words
    nginx.ingress.kubernetes.io/proxy-buffering: "off" # an event must pass whole and at once
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off" # so that a busy gateway can refuse an upload at once
    nginx.ingress.kubernetes.io/proxy-read-timeout: "660" # an answer that is awaited whole is silent until it ends
    nginx.ingress.kubernetes.io/proxy-body-size: 64m # the largest trace

# Needs KEDA 2.17 or later. A worker's `replicas` is then its least, though each is down to one pod until KEDA first
# takes over. Their number at most doubles in a minute, and after ten quiet minutes one leaves every five.
autoscaling:
  enabled: false
  apiKey: {} # with sign-in: {secret: tabmate, key: METRICS_KEY}, one of API_KEYS that has the scope `metrics`
  queueAgeSeconds: 2
  traceLagSeconds: 2 # from 5, exports are refused

# A process uses one core. None has a CPU limit, since throttling pauses every stream at once.
gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

workers:
  llm-worker:
    replicas: 2
    maxReplicas: 10
    jobsPerReplica: 150
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 2Gi}
  transcriber:
    replicas: 2
    maxReplicas: 4
    jobsPerReplica: 6
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}
  interactions:
    replicas: 2
    maxReplicas: 8
    jobsPerReplica: 32
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 2Gi}

model:
  resources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 6Gi}

redis:
  image: redis:8-alpine
  password: {secret: tabmate, key: REDIS_PASSWORD}
  maxMemoryMB: 1024 # its pod gets twice this, for the copy that rewrites its file
  storage: 8Gi # no upgrade can change it: to grow the volume, edit its claim. `helm uninstall` leaves it
  storageClass: "" # the cluster's default

# As in a pod's spec. Redis takes only the first three.
pods:
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  annotations: {}
  serviceAccountName: "" # one of yours, for a tool that needs an identity
  volumes: []
  volumeMounts: []
