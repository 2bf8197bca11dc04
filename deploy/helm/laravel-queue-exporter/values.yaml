# No image is published: build one with `make image` and push it to your registry.
image:
  repository: laravel-queue-exporter
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# KEDA freezes every workload's replicas while no exporter answers, so run two.
replicaCount: 2

redis:
  # Such as redis://redis.default.svc:6379/0, without a password. Default: Laravel's variables, below.
  url: ""
  username: ""
  # A Secret with that user's password. The application's own Redis password is then not passed on.
  existingSecret: ""
  passwordKey: password

laravel:
  # The application's Secret. The pod gets only the keys listed here, and never APP_KEY.
  existingSecret: ""
  keys:
    - APP_NAME
    - QUEUE_CONNECTION
    - REDIS_URL
    - REDIS_HOST
    - REDIS_PORT
    - REDIS_SCHEME
    - REDIS_USERNAME
    - REDIS_PASSWORD
    - REDIS_DB
    - REDIS_CACHE_DB
    - REDIS_PREFIX
    - REDIS_QUEUE
    - REDIS_QUEUE_CONNECTION
    - REDIS_CACHE_CONNECTION
    - REDIS_QUEUE_RETRY_AFTER
    - HORIZON_PREFIX
    - CACHE_STORE
    - CACHE_DRIVER
    - CACHE_PREFIX
    - APP_MAINTENANCE_DRIVER
    - APP_MAINTENANCE_STORE
    # The database holds failed jobs, and by default the cache that queue:pause writes to.
    - DB_URL
    - DB_CONNECTION
    - DB_HOST
    - DB_PORT
    - DB_DATABASE
    - DB_USERNAME
    - DB_PASSWORD
    - DB_SSLMODE
    - DB_CACHE_CONNECTION
    - DB_CACHE_TABLE
    - DB_QUEUE
    - DB_QUEUE_CONNECTION
    - DB_QUEUE_TABLE
    - DB_QUEUE_RETRY_AFTER
  # Further keys, such as [SQS_PREFIX, SQS_QUEUE].
  extraKeys: []
  # Variables that are no secret, such as {APP_NAME: Shop}. They win over the Secret's.
  env: {}
  # An init container that runs `php artisan config:cache`, so that the exporter knows every connection
  # exactly. It gets the whole Secret and laravel.env; the exporter gets only the stores' settings.
  configCache:
    image: "" # the application's image, with its tag. Empty: off
    workingDir: "" # where artisan is. Default: the image's
    envFrom: [] # such as [{configMapRef: {name: app-config}}]
    env: []
    volumeMounts: [] # of extraVolumes, such as a .env file
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 256Mi}
    securityContext: {} # merged over securityContext, such as {runAsUser: 33}

# Jobs should start within this. Default: 60s.
targetWait: ""
# The config file: connections, targets and named pools. It goes in a ConfigMap, so refer to secrets by file.
config: {}

keda:
  enabled: true
  tls:
    # A Secret with tls.crt and tls.key for <name>.<namespace>.svc. Turns TLS on.
    existingSecret: ""
    # Admit only clients with a certificate from that Secret's ca.crt.
    requireClientCertificate: false

# The external metrics API, for a plain HPA. A cluster has only one, and KEDA and
# prometheus-adapter each register it. The chart refuses to take it from them.
adapter:
  enabled: false
  tls:
    # helm: made at install and kept on upgrades. certManager: use this with `helm template` or Argo CD.
    # existingSecret: tls.crt and tls.key for <name>.<namespace>.svc, with its CA as PEM text in caBundle.
    type: helm
    existingSecret: ""
    caBundle: ""

# The two lists are NetworkPolicy peers. An empty one admits nobody.
networkPolicy:
  enabled: true
  kedaFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: keda}
      podSelector:
        matchLabels: {app: keda-operator}
  # Metrics, the status page and the JSON API.
  webFrom:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# These two need the Prometheus Operator, and often a label that it selects on.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

podDisruptionBudget:
  enabled: true
serviceAccount:
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: over nodes, wherever the scheduler can.
topologySpreadConstraints: []

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
