{{- define "laravel-queue-exporter.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "laravel-queue-exporter.host" -}}
{{ include "laravel-queue-exporter.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "laravel-queue-exporter.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "laravel-queue-exporter.labels" -}}
{{ include "laravel-queue-exporter.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._" }}
{{- end }}

{{/* Ends in the labels, so that a caller can add to them. */}}
{{- define "laravel-queue-exporter.metadata" -}}
name: {{ include "laravel-queue-exporter.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "laravel-queue-exporter.labels" . | nindent 2 }}
{{- end }}

{{- define "laravel-queue-exporter.adapterSecret" -}}
{{- if eq .Values.adapter.tls.type "existingSecret" -}}
{{ .Values.adapter.tls.existingSecret }}
{{- else -}}
{{ include "laravel-queue-exporter.name" . }}-adapter
{{- end -}}
{{- end }}

{{/* Helm reads numbers as floats, and would print a large one with an exponent. */}}
{{- define "laravel-queue-exporter.text" -}}
{{- if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end -}}
{{- end }}

{{- define "laravel-queue-exporter.env" -}}
{{- $laravel := .Values.laravel }}
{{- $replaced := keys $laravel.env }}
{{- range .Values.extraEnv }}{{ $replaced = append $replaced .name }}{{ end }}
{{- if .Values.redis.url }}{{ $replaced = append $replaced "REDIS_URL" }}{{ end }}
{{- if .Values.redis.existingSecret }}{{ $replaced = concat $replaced (list "REDIS_USERNAME" "REDIS_PASSWORD") }}{{ end }}
{{- range concat $laravel.keys $laravel.extraKeys | uniq }}
{{- if and $laravel.existingSecret (not ($laravel.configCache).image) (not (has . $replaced)) }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ $laravel.existingSecret | quote }}, key: {{ . }}, optional: true}
{{- end }}
{{- end }}
{{- range $name, $value := $laravel.env }}
- name: {{ $name }}
  value: {{ include "laravel-queue-exporter.text" $value | quote }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The volumes by name. Each is mounted at /etc/laravel-queue-exporter/<name>. */}}
{{- define "laravel-queue-exporter.volumes" -}}
{{- if .Values.config }}
config:
  configMap: {name: {{ include "laravel-queue-exporter.name" . }}}
{{- end }}
{{- if (.Values.laravel.configCache).image }}
laravel:
  emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- end }}
{{- with .Values.redis.existingSecret }}
redis:
  secret:
    secretName: {{ quote . }}
    items: [{key: {{ $.Values.redis.passwordKey | quote }}, path: password}]
{{- end }}
{{- if and .Values.keda.enabled .Values.keda.tls.existingSecret }}
keda:
  secret: {secretName: {{ .Values.keda.tls.existingSecret | quote }}}
{{- end }}
{{- if .Values.adapter.enabled }}
adapter:
  secret: {secretName: {{ include "laravel-queue-exporter.adapterSecret" . | quote }}}
{{- end }}
{{- end }}
