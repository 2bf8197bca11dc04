# Rendered from the Helm chart by `make manifests`.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: laravel-queue-exporter
  namespace: "default"
  labels:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: laravel-queue-exporter
      app.kubernetes.io/instance: "laravel-queue-exporter"
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 10190}]
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
    - ports: [{port: 10191}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: keda
          podSelector:
            matchLabels:
              app: keda-operator
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: laravel-queue-exporter
  namespace: "default"
  labels:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: laravel-queue-exporter
      app.kubernetes.io/instance: "laravel-queue-exporter"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: laravel-queue-exporter
  namespace: "default"
  labels:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: laravel-queue-exporter
  namespace: "default"
  labels:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
spec:
  selector:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
  ports:
    - {name: http, port: 10190, targetPort: http}
    - {name: grpc, port: 10191, targetPort: grpc, appProtocol: grpc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: laravel-queue-exporter
  namespace: "default"
  labels:
    app.kubernetes.io/name: laravel-queue-exporter
    app.kubernetes.io/instance: "laravel-queue-exporter"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: laravel-queue-exporter
      app.kubernetes.io/instance: "laravel-queue-exporter"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: laravel-queue-exporter
        app.kubernetes.io/instance: "laravel-queue-exporter"
    spec:
      serviceAccountName: laravel-queue-exporter
      automountServiceAccountToken: false
      enableServiceLinks: false # or a Service called redis would set REDIS_PORT
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: laravel-queue-exporter
              app.kubernetes.io/instance: "laravel-queue-exporter"
      containers:
        - name: exporter
          image: "laravel-queue-exporter:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --web.listen-address=:10190
            - "--redis.url=redis://redis.default.svc:6379/0"
            - --keda.listen-address=:10191
            - --keda.advertised-address=laravel-queue-exporter.default.svc:10191
          env:
            - name: APP_NAME
              valueFrom:
                secretKeyRef: {name: "app-env", key: APP_NAME, optional: true}
            - name: QUEUE_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: QUEUE_CONNECTION, optional: true}
            - name: REDIS_HOST
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_HOST, optional: true}
            - name: REDIS_PORT
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_PORT, optional: true}
            - name: REDIS_SCHEME
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_SCHEME, optional: true}
            - name: REDIS_USERNAME
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_USERNAME, optional: true}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_PASSWORD, optional: true}
            - name: REDIS_DB
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_DB, optional: true}
            - name: REDIS_CACHE_DB
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_CACHE_DB, optional: true}
            - name: REDIS_PREFIX
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_PREFIX, optional: true}
            - name: REDIS_QUEUE
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_QUEUE, optional: true}
            - name: REDIS_QUEUE_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_QUEUE_CONNECTION, optional: true}
            - name: REDIS_CACHE_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_CACHE_CONNECTION, optional: true}
            - name: REDIS_QUEUE_RETRY_AFTER
              valueFrom:
                secretKeyRef: {name: "app-env", key: REDIS_QUEUE_RETRY_AFTER, optional: true}
            - name: HORIZON_PREFIX
              valueFrom:
                secretKeyRef: {name: "app-env", key: HORIZON_PREFIX, optional: true}
            - name: CACHE_STORE
              valueFrom:
                secretKeyRef: {name: "app-env", key: CACHE_STORE, optional: true}
            - name: CACHE_DRIVER
              valueFrom:
                secretKeyRef: {name: "app-env", key: CACHE_DRIVER, optional: true}
            - name: CACHE_PREFIX
              valueFrom:
                secretKeyRef: {name: "app-env", key: CACHE_PREFIX, optional: true}
            - name: APP_MAINTENANCE_DRIVER
              valueFrom:
                secretKeyRef: {name: "app-env", key: APP_MAINTENANCE_DRIVER, optional: true}
            - name: APP_MAINTENANCE_STORE
              valueFrom:
                secretKeyRef: {name: "app-env", key: APP_MAINTENANCE_STORE, optional: true}
            - name: DB_URL
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_URL, optional: true}
            - name: DB_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_CONNECTION, optional: true}
            - name: DB_HOST
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_HOST, optional: true}
            - name: DB_PORT
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_PORT, optional: true}
            - name: DB_DATABASE
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_DATABASE, optional: true}
            - name: DB_USERNAME
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_USERNAME, optional: true}
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_PASSWORD, optional: true}
            - name: DB_SSLMODE
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_SSLMODE, optional: true}
            - name: DB_CACHE_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_CACHE_CONNECTION, optional: true}
            - name: DB_CACHE_TABLE
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_CACHE_TABLE, optional: true}
            - name: DB_QUEUE
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_QUEUE, optional: true}
            - name: DB_QUEUE_CONNECTION
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_QUEUE_CONNECTION, optional: true}
            - name: DB_QUEUE_TABLE
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_QUEUE_TABLE, optional: true}
            - name: DB_QUEUE_RETRY_AFTER
              valueFrom:
                secretKeyRef: {name: "app-env", key: DB_QUEUE_RETRY_AFTER, optional: true}
          ports:
            - {name: http, containerPort: 10190}
            - {name: grpc, containerPort: 10191}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            terminationGracePeriodSeconds: 5 # KEDA fails over only when a hung replica's connection closes
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
