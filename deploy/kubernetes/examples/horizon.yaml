# Horizon on KEDA. It assumes this in config/horizon.php:
#
#   'fast_termination' => false,
#   'environments' => ['production' => ['supervisor-1' => [
#       'connection' => 'redis',
#       'queue' => ['high', 'default'],
#       'balance' => false,
#       'minProcesses' => 4,
#       'maxProcesses' => 4,
#       'timeout' => 150,
#   ]]],
#
# Every pod shares one APP_NAME and one HORIZON_PREFIX.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: horizon
spec:
  # No replicas here: each apply would undo the autoscaler's count.
  selector:
    matchLabels: {app: horizon}
  template:
    metadata:
      labels: {app: horizon}
    spec:
      terminationGracePeriodSeconds: 170 # longer than the supervisor's timeout
      enableServiceLinks: false # or a Service called redis would set REDIS_PORT
      containers:
        - name: worker
          image: registry.example.com/shop:1.0.0
          # SIGTERM stops this pod alone. Add no preStop hook: terminating Horizon
          # through artisan also restarts the workers of every other pod.
          command: [php, artisan, horizon]
          envFrom:
            - secretRef: {name: app-env}
          env:
            - {name: REDIS_QUEUE_RETRY_AFTER, value: "180"} # longer than the supervisor's timeout
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: horizon
spec:
  scaleTargetRef:
    name: horizon
  minReplicaCount: 1
  maxReplicaCount: 20
  fallback: # while the queue cannot be read, keep the workers
    failureThreshold: 3
    replicas: 1 # never 0, or KEDA takes an error for idleness
    behavior: currentReplicasIfHigher # KEDA 2.17 or later
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 0
          policies: [{type: Pods, value: 20, periodSeconds: 15}]
        scaleDown:
          stabilizationWindowSeconds: 30
  triggers:
    - type: external-push
      metadata:
        scalerAddress: laravel-queue-exporter.default.svc:10191
        queues: high,default
        targetWait: 60s
        startupTime: 30s # from a new pod to its first job
        workersPerReplica: "4" # maxProcesses
