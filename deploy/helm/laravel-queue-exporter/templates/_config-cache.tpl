{{/* The init container that writes the application's cached configuration to the laravel volume. */}}
{{- define "laravel-queue-exporter.configCacheContainer" -}}
{{- $laravel := .Values.laravel }}
{{- $cache := $laravel.configCache -}}
name: config-cache
image: {{ quote $cache.image }}
{{- with $cache.workingDir }}
workingDir: {{ quote . }}
{{- end }}
command:
  - sh
  - -ec
  # The whole cache stays in this container's /tmp. The exporter gets no APP_KEY, nor any other section.
  - |
    php artisan config:cache
    php -r '
      if (is_file("vendor/autoload.php")) require "vendor/autoload.php";
      $keep = fn ($array, ...$keys) => array_intersect_key($array, array_flip($keys));
      $config = $keep(require getenv("APP_CONFIG_CACHE"), "app", "cache", "database", "horizon", "queue", "view");
      $config["app"] = $keep($config["app"], "name", "env", "maintenance");
      exit(file_put_contents($argv[1], "<?php return ".var_export($config, true).";") ? 0 : 1);
    ' /etc/laravel-queue-exporter/laravel/config.php
    rm "$APP_CONFIG_CACHE"
{{- $sources := default list $cache.envFrom }}
{{- with $laravel.existingSecret }}{{ $sources = append $sources (dict "secretRef" (dict "name" .)) }}{{ end }}
{{- with $sources }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
env:
  - {name: APP_CONFIG_CACHE, value: /tmp/config.php}
  - {name: APP_PACKAGES_CACHE, value: /tmp/packages.php}
  - {name: APP_SERVICES_CACHE, value: /tmp/services.php}
  - {name: LOG_CHANNEL, value: stderr}
  {{- range $name, $value := $laravel.env }}
  - name: {{ $name }}
    value: {{ include "laravel-queue-exporter.text" $value | quote }}
  {{- end }}
  {{- with $cache.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $cache.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  {{- mergeOverwrite (deepCopy .Values.securityContext) (default dict $cache.securityContext) | toYaml | nindent 2 }}
volumeMounts:
  - {name: laravel, mountPath: /etc/laravel-queue-exporter/laravel}
  - {name: config-cache-tmp, mountPath: /tmp}
  {{- with $cache.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
