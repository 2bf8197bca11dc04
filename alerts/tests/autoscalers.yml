# A case without exp_alerts expects none. KEDA calls one of the replicas a and b at a time.
rule_files: [../laravel-queue.rules.yml]
tests:
  - name: one worker runs where 39 are needed, across a failover from a to b
    interval: 1m
    input_series:
      - {series: 'laravel_queue_pool_workers_needed{instance="a", pool="shop/worker"}', values: 39x5 stale}
      - {series: 'laravel_queue_pool_workers{instance="a", pool="shop/worker"}', values: 1x5 stale}
      - {series: 'laravel_queue_pool_demand_workers{instance="a", pool="shop/worker", term="backlog"}', values: 30x5 stale}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="a", pool="shop/worker"}', values: 0+60x5 stale}
      - {series: 'laravel_queue_pool_workers_needed{instance="b", pool="shop/worker"}', values: _x6 39x24}
      - {series: 'laravel_queue_pool_workers{instance="b", pool="shop/worker"}', values: _x6 1x24}
      - {series: 'laravel_queue_pool_demand_workers{instance="b", pool="shop/worker", term="backlog"}', values: _x6 30x24}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="b", pool="shop/worker"}', values: _x6 360+60x24}
      - {series: 'laravel_queue_up{instance="b", connection="redis"}', values: 1x30}
    alert_rule_test:
      - {alertname: LaravelQueuePoolUnderprovisioned, eval_time: 9m}
      - alertname: LaravelQueuePoolUnderprovisioned
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pool: shop/worker}
            exp_annotations:
              summary: An autoscaler runs less than half of the workers needed.
              description: Pool shop/worker needs 39 workers, and fewer than half as many are seen.
              runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuepoolunderprovisioned
      - {alertname: LaravelQueueAutoscalerSilent, eval_time: 25m}

  - name: enough workers, jobs too short to see, and a named pool without an autoscaler
    interval: 1m
    input_series:
      - {series: 'laravel_queue_pool_workers_needed{pool="shop/enough"}', values: 10x30}
      - {series: 'laravel_queue_pool_workers{pool="shop/enough"}', values: 5x30}
      - {series: 'laravel_queue_pool_demand_workers{pool="shop/enough", term="backlog"}', values: 3x30}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{pool="shop/enough"}', values: 0+60x30}
      - {series: 'laravel_queue_pool_workers_needed{pool="shop/short"}', values: 1x30}
      - {series: 'laravel_queue_pool_workers{pool="shop/short"}', values: 0x30}
      - {series: 'laravel_queue_pool_demand_workers{pool="shop/short", term="backlog"}', values: 0x30}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{pool="shop/short"}', values: 0+60x30}
      - {series: 'laravel_queue_pool_workers_needed{pool="named"}', values: 10x30}
      - {series: 'laravel_queue_pool_workers{pool="named"}', values: 1x30}
      - {series: 'laravel_queue_pool_demand_workers{pool="named", term="backlog"}', values: 3x30}
    alert_rule_test:
      - {alertname: LaravelQueuePoolUnderprovisioned, eval_time: 20m}

  - name: one caller stops polling, and another only replaces a trigger
    interval: 1m
    input_series:
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="a", pool="shop/worker"}', values: 0+60x5 300x9 stale}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="a", pool="shop/edited"}', values: 0+60x90}
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="a", pool="shop/edited#2"}', values: 0x10 stale}
      - {series: 'laravel_queue_up{instance="a", connection="redis"}', values: 1x90}
      - {series: 'laravel_queue_up{instance="b", connection="redis"}', values: 1x90}
    alert_rule_test:
      - {alertname: LaravelQueueAutoscalerSilent, eval_time: 14m}
      - alertname: LaravelQueueAutoscalerSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, caller: shop/worker}
            exp_annotations:
              summary: An autoscaler has stopped polling.
              description: No replica of the exporter has had a request from shop/worker for 25m 0s.
              runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueueautoscalersilent
      - {alertname: LaravelQueueAutoscalerSilent, eval_time: 80m}

  - name: the exporter is not scraped, which has its own alert
    interval: 1m
    input_series:
      - {series: 'laravel_queue_pool_last_request_timestamp_seconds{instance="a", pool="shop/worker"}', values: 0+60x5 stale}
      - {series: 'laravel_queue_up{instance="a", connection="redis"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: LaravelQueueAutoscalerSilent, eval_time: 30m}

  - name: one of two triggers is refused
    interval: 1m
    input_series:
      - {series: 'laravel_queue_pool_refused{instance="a", pool="shop/worker"}', values: 1x10}
      - {series: 'laravel_queue_pool_refused{instance="a", pool="shop/mail"}', values: 0x10}
    alert_rule_test:
      - {alertname: LaravelQueuePoolRefused, eval_time: 4m}
      - alertname: LaravelQueuePoolRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, pool: shop/worker}
            exp_annotations:
              summary: A trigger or named pool is refused.
              description: Pool shop/worker gets errors because of its settings or namespace, so its workers do not follow demand.
              runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuepoolrefused

  - name: only the replica that KEDA calls knows that a queue is outranked
    interval: 1m
    input_series:
      - {series: 'laravel_queue_condition{instance="a", connection="redis", queue="low", condition="stalled"}', values: 0x20}
      - {series: 'laravel_queue_condition{instance="b", connection="redis", queue="low", condition="stalled"}', values: 1x20}
    alert_rule_test:
      - {alertname: LaravelQueueStalled, eval_time: 10m}

  - name: a new replica that has not yet found a stall does not end its alert
    interval: 1m
    input_series:
      - {series: 'laravel_queue_condition{instance="a", connection="redis", queue="low", condition="stalled"}', values: _x9 0 1x10}
      - {series: 'laravel_queue_condition{instance="b", connection="redis", queue="low", condition="stalled"}', values: 1x20}
    alert_rule_test:
      - alertname: LaravelQueueStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, connection: redis, queue: low}
            exp_annotations:
              summary: Jobs wait and nothing moves.
              description: No worker takes jobs from queue low on redis.
              runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuestalled
