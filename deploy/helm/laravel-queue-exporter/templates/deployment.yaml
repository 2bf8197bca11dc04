{{- $volumes := include "laravel-queue-exporter.volumes" . | fromYaml }}
{{- $dir := "/etc/laravel-queue-exporter" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "laravel-queue-exporter.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "laravel-queue-exporter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "laravel-queue-exporter.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if or .Values.config .Values.podAnnotations }}
      annotations:
        {{- merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "laravel-queue-exporter.name" . }}
      automountServiceAccountToken: {{ .Values.adapter.enabled }}
      enableServiceLinks: false # or a Service called redis would set REDIS_PORT
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "laravel-queue-exporter.selector" . | nindent 14 }}
      {{- end }}
      {{- if $volumes.laravel }}
      initContainers:
        - {{ include "laravel-queue-exporter.configCacheContainer" . | indent 10 | trim }}
      {{- end }}
      containers:
        - name: exporter
          image: {{ printf "%s:%s" .Values.image.repository (include "laravel-queue-exporter.text" (.Values.image.tag | default .Chart.AppVersion)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --web.listen-address=:10190
            {{- if and $volumes.laravel (not .Values.config.connections) }}
            - --laravel.config-cache={{ $dir }}/laravel/config.php
            {{- end }}
            {{- with .Values.redis.url }}
            - {{ print "--redis.url=" . | quote }}
            {{- end }}
            {{- with .Values.redis.username }}
            - {{ print "--redis.username=" . | quote }}
            {{- end }}
            {{- if $volumes.redis }}
            - --redis.password-file={{ $dir }}/redis/password
            {{- end }}
            {{- with .Values.targetWait }}
            - {{ print "--target-wait=" . | quote }}
            {{- end }}
            {{- if $volumes.config }}
            - --config.file={{ $dir }}/config/config.yaml
            {{- end }}
            {{- if .Values.keda.enabled }}
            - --keda.listen-address=:10191
            - --keda.advertised-address={{ include "laravel-queue-exporter.host" . }}:10191
            {{- end }}
            {{- if $volumes.keda }}
            - --keda.tls.cert-file={{ $dir }}/keda/tls.crt
            - --keda.tls.key-file={{ $dir }}/keda/tls.key
            {{- if .Values.keda.tls.requireClientCertificate }}
            - --keda.tls.client-ca-file={{ $dir }}/keda/ca.crt
            {{- end }}
            {{- end }}
            {{- if .Values.adapter.enabled }}
            - --adapter.listen-address=:6443
            - --adapter.tls.cert-file={{ $dir }}/adapter/tls.crt
            - --adapter.tls.key-file={{ $dir }}/adapter/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with include "laravel-queue-exporter.env" . | trim }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 10190}
            {{- if .Values.keda.enabled }}
            - {name: grpc, containerPort: 10191}
            {{- end }}
            {{- if .Values.adapter.enabled }}
            - {name: https, containerPort: 6443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            terminationGracePeriodSeconds: 5 # KEDA fails over only when a hung replica's connection closes
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          {{- if or $volumes .Values.extraVolumeMounts }}
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            - {name: {{ $name }}, mountPath: {{ $dir }}/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $volumes .Values.extraVolumes }}
      volumes:
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- if $volumes.laravel }}
        - name: config-cache-tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
