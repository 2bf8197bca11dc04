# Each queue is judged against its own target wait (--target-wait, or the config file).
# Every rule compares within one replica of the exporter and then takes the max
# over replicas, so two replicas raise one alert. docs/alerts.md has the runbooks.
groups:
  - name: laravel-queue
    rules:
      # An assumed age rests on a payload's creation time, which is too early for a delayed or retried job.
      - alert: LaravelQueueJobsLate
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_oldest_job_age_seconds > laravel_queue_target_wait_seconds
            unless ignoring (condition) laravel_queue_condition{condition="paused"} == 1
            unless ignoring (quantity, basis) laravel_queue_estimate_info{quantity="age", basis="assumed"}
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Jobs wait longer than their queue's target.
          description: The oldest job of queue {{ $labels.queue }} on {{ $labels.connection }} has waited {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuejobslate

      # An empty queue behind a busy one has a long wait, but no job to be late.
      - alert: LaravelQueueBacklogOverTarget
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_wait_seconds > laravel_queue_target_wait_seconds
            and laravel_queue_backlog_seconds > 0
            unless ignoring (condition) laravel_queue_condition{condition="paused"} == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A backlog will take longer than its queue's target.
          description: A job pushed to queue {{ $labels.queue }} on {{ $labels.connection }} now would wait {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuebacklogovertarget

      # A queue with a long target may wait for a scheduled worker, so a stall counts once its jobs are late.
      # Only the replica that KEDA calls knows a trigger's priorities, by which a queue may be outranked and
      # not stalled. So a replica that has found no stall for two minutes overrules the others.
      - alert: LaravelQueueStalled
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_condition{condition="stalled"} == 1
            unless ignoring (condition) laravel_queue_oldest_job_age_seconds <= laravel_queue_target_wait_seconds
          )
          unless on (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_condition{condition="stalled"} == 0
            and ignoring (condition) max_over_time(laravel_queue_condition{condition="stalled"}[2m]) == 0
            and laravel_queue_condition{condition="stalled"} offset 2m
          )
        for: 4m
        labels:
          severity: critical
        annotations:
          summary: Jobs wait and nothing moves.
          description: No worker takes jobs from queue {{ $labels.queue }} on {{ $labels.connection }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuestalled

      - alert: LaravelQueueDownstreamLimited
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_wait_seconds > laravel_queue_target_wait_seconds
            and ignoring (condition) laravel_queue_condition{condition="downstream_limited"} == 1
            unless ignoring (condition) laravel_queue_condition{condition="paused"} == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A queue is behind, and more workers do not help.
          description: More workers did not raise the throughput of queue {{ $labels.queue }} on {{ $labels.connection }}, where a new job would wait {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuedownstreamlimited

      - alert: LaravelQueueChurning
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_condition{condition="churning"} == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Most attempts put their job back.
          description: Workers of queue {{ $labels.queue }} on {{ $labels.connection }} release more jobs than they finish.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuechurning

      # Over 5% of finished jobs or, where those cannot be counted, three times the rate of the hour before.
      - alert: LaravelQueueFailuresRising
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            increase(laravel_queue_jobs_failed_total[10m]) >= 5
            unless rate(laravel_queue_jobs_failed_total[10m]) <= (
              0.05 * rate(laravel_queue_jobs_finished_total[10m])
              or 3 * rate(laravel_queue_jobs_failed_total[1h] offset 10m)
            )
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Many jobs fail for good.
          description: About {{ $value | printf "%.0f" }} jobs of queue {{ $labels.queue }} on {{ $labels.connection }} failed in 10 minutes.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuefailuresrising

      # One lapse can be a lost node; more are a pattern.
      - alert: LaravelQueueReservationsExpiring
        expr: |
          max by (cluster, namespace, job, connection, prefix, queue) (
            increase(laravel_queue_reservations_expired_total[30m]) >= 2
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Reservations run out, so jobs may run twice.
          description: About {{ $value | printf "%.0f" }} reservations of queue {{ $labels.queue }} on {{ $labels.connection }} ran out in 30 minutes.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuereservationsexpiring

      # A pool that rests at zero has no master either, so this needs late work that nobody takes.
      - alert: LaravelHorizonDown
        expr: |
          max by (cluster, namespace, job, connection, prefix) (laravel_horizon_masters) == 0
          and on (cluster, namespace, job, connection, prefix) (
            laravel_queue_condition{condition="stalled"} == 1
            unless ignoring (condition) laravel_queue_oldest_job_age_seconds <= laravel_queue_target_wait_seconds
          )
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Horizon is not running while jobs wait.
          description: No Horizon master is alive for prefix "{{ $labels.prefix }}" on {{ $labels.connection }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelhorizondown

      - alert: LaravelHorizonAtMaximum
        expr: |
          min by (cluster, namespace, job, connection, prefix, queue) (
            (0 * laravel_horizon_supervisor_queue_processes)
            + ignoring (queue) group_left ()
            (laravel_horizon_supervisor_max_processes - laravel_horizon_supervisor_processes < bool 1)
          ) == 1
          and on (cluster, namespace, job, connection, prefix, queue) (
            laravel_queue_oldest_job_age_seconds > laravel_queue_target_wait_seconds
            unless ignoring (condition) laravel_queue_condition{condition="paused"} == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Horizon runs all the processes it may, and jobs are late.
          description: Every supervisor of queue {{ $labels.queue }} on {{ $labels.connection }} is at its maxProcesses.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelhorizonatmaximum

      # Only for pools that an autoscaler polls. The backlog term excludes jobs too short to be seen running.
      - alert: LaravelQueuePoolUnderprovisioned
        expr: |
          max by (cluster, namespace, job, pool) (
            laravel_queue_pool_workers_needed > 2 * laravel_queue_pool_workers
            and laravel_queue_pool_last_request_timestamp_seconds
            and ignoring (term) laravel_queue_pool_demand_workers{term="backlog"} > 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An autoscaler runs less than half of the workers needed.
          description: Pool {{ $labels.pool }} needs {{ $value }} workers, and fewer than half as many are seen.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuepoolunderprovisioned

      # A poll of any replica, for any of the caller's triggers (name#2), counts.
      - alert: LaravelQueueAutoscalerSilent
        expr: |
          time() - max by (cluster, namespace, job, caller) (
            label_replace(max_over_time(laravel_queue_pool_last_request_timestamp_seconds[1h]), "caller", "$1", "pool", "([^#]*).*")
          ) > 300
          and on (cluster, namespace, job) laravel_queue_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An autoscaler has stopped polling.
          description: No replica of the exporter has had a request from {{ $labels.caller }} for {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueueautoscalersilent

      - alert: LaravelQueuePoolRefused
        expr: |
          max by (cluster, namespace, job, pool) (laravel_queue_pool_refused) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A trigger or named pool is refused.
          description: Pool {{ $labels.pool }} gets errors because of its settings or namespace, so its workers do not follow demand.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuepoolrefused

      - alert: LaravelQueueStoreUnreadable
        expr: |
          max by (cluster, namespace, job, connection) (laravel_queue_up) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No replica of the exporter can read a store.
          description: The queues of {{ $labels.connection }} are unknown, so they have no alerts and their autoscalers get errors.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueuestoreunreadable

      # The second half finds one missing installation among several, for an hour.
      - alert: LaravelQueueExporterAbsent
        expr: |
          absent(laravel_queue_up)
          or (
            group by (cluster, namespace, job) (max_over_time(laravel_queue_up[1h]))
            unless group by (cluster, namespace, job) (laravel_queue_up)
          ) and on () laravel_queue_up
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has no data from the exporter.
          description: No replica{{ with $labels.job }} of {{ . }}{{ end }} is being scraped, so no queue alert can fire.
          runbook_url: https://github.com/laravel-queue-exporter/laravel-queue-exporter/blob/main/docs/alerts.md#laravelqueueexporterabsent
