module github.com/laravel-queue-exporter/laravel-queue-exporter/dashboards/generator

go 1.27.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
