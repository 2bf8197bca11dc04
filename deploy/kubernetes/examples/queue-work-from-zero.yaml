# queue:work on KEDA, with no replica while the queues are idle.
# A pool at zero cannot wake while the exporter is down.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  # No replicas here: each apply would undo the autoscaler's count.
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 170 # longer than --timeout
      enableServiceLinks: false # or a Service called redis would set REDIS_PORT
      containers:
        - name: worker
          image: registry.example.com/shop:1.0.0
          # No shell in between, so that SIGTERM reaches PHP. The longest job must fit --timeout.
          command: [php, artisan, "queue:work", "--queue=high,default", --timeout=150, --sleep=1]
          envFrom:
            - secretRef: {name: app-env}
          env:
            - {name: REDIS_QUEUE_RETRY_AFTER, value: "180"} # longer than --timeout
          resources:
            requests: {cpu: 250m, memory: 256Mi}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 15
  cooldownPeriod: 1200 # longer than KEDA can hang on a lost exporter node, after which it would scale a busy pool to 0
  fallback: # while the queue cannot be read, keep the workers
    failureThreshold: 3
    replicas: 1 # never 0, or KEDA takes an error for idleness
    behavior: currentReplicasIfHigher # KEDA 2.17 or later
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 0
          policies: [{type: Pods, value: 50, periodSeconds: 15}]
        scaleDown:
          stabilizationWindowSeconds: 30
  triggers:
    - type: external-push
      metadata:
        scalerAddress: laravel-queue-exporter.default.svc:10191
        queues: high,default
        targetWait: 60s
        startupTime: 30s # from a new pod to its first job
        workersPerReplica: "1"
