package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/table"
)

const queueName = "{{queue}} ({{connection}} {{prefix}})"

func overview() board {
	q := queues
	pools := exporters.within("pool")
	return board{
		name: "overview", title: "Overview",
		description: "Is work late, is it draining, is it failing, are the workers there, and is the data fresh?",
		variables:   []variable{anyOf("queue", "Queue", prefixes.metric("laravel_queue_target_wait_seconds"))},
		rows: []row{
			newRow("Is work late?",
				troubles("Late queues", "Unpaused queues whose oldest job has waited longer than their target.",
					sum(q.againstTarget("laravel_queue_oldest_job_age_seconds", "> bool"))),
				troubles("Stalled queues", "Queues where work waits and nothing moves, on every replica.", sum(q.minimum("laravel_queue_condition", `condition="stalled"`))),
				troubles("Unreadable stores", "Connections that no replica can read. Their queues are missing from every other panel.",
					sum(connections.gauge("laravel_queue_up")+" == bool 0")),
				number("Jobs waiting", "Jobs that a worker could start now.", count, sum(q.runnable())),
				number("Work waiting", "How long one worker would take over the waiting jobs.", seconds, sum(q.gauge("laravel_queue_backlog_seconds"))),
				number("Jobs running", "Jobs that a worker has taken.", count, sum(q.running())),
				withTargetLine(chart("Oldest job against target", "How long the oldest job has been runnable, as a share of its queue's target. The ten worst unpaused queues.",
					share, half, query{queueName, topTen(q.againstTarget("laravel_queue_oldest_job_age_seconds", "/"))})),
				withTargetLine(chart("Wait against target", "What a job pushed now would wait, as a share of its queue's target. It rises before jobs are late. The ten worst unpaused queues.",
					share, half, query{queueName, topTen(q.againstTarget("laravel_queue_wait_seconds", "/"))})),
				queueTable()),
			newRow("Is it draining?",
				chart("Work waiting by queue", "Each waiting job counted at its own class's runtime. The ten largest.",
					seconds, third, query{queueName, topTen(q.gauge("laravel_queue_backlog_seconds"))}),
				jobsByState(q, third),
				throughput(q, third)),
			newRow("Is it failing?",
				chart("Failures", "Jobs that failed for good. Needs Horizon or a failed-jobs table. The ten worst.",
					perSecond, third, query{queueName, topTen(q.rate("laravel_queue_jobs_failed_total"))}),
				chart("Releases", "Attempts that put their job back: retries, rate limits and locks. The ten worst.",
					perSecond, third, query{queueName, topTen(q.rate("laravel_queue_jobs_released_total"))}),
				chart("Reservations that ran out", "A worker died, or its job outlasted retry_after and may run twice. The ten worst.",
					perSecond, third, query{queueName, topTen(q.rate("laravel_queue_reservations_expired_total"))})),
			newRow("Are the workers there?",
				chart("Workers short", "Workers needed less workers seen. The ten worst queues.", count, third,
					query{queueName, topTen("clamp_min(" + q.once(q.metric("laravel_queue_workers_needed")+" - "+q.metric("laravel_queue_workers")) + ", 0)")}),
				chart("Demand by pool", "The workers that each named pool, and each recent autoscaler, was told it needs. Only Namespace and Job filter it.",
					count, third, query{"{{pool}}", topTen(pools.gauge("laravel_queue_pool_workers_needed"))}),
				chart("Queues by condition", "How many queues are paused, stalled, limited by their downstream, churning or never seen.",
					count, third, query{"{{condition}}", sumBy("condition", q.within("condition").gauge("laravel_queue_condition"))})),
			newRow("Do the autoscalers follow?",
				chart("Workers short by pool", "Workers needed less workers seen. The ten worst pools. Only Namespace and Job filter this row.", count, third,
					query{"{{pool}}", topTen("clamp_min(" + pools.once(pools.metric("laravel_queue_pool_workers_needed")+" - "+pools.metric("laravel_queue_pool_workers")) + ", 0)")}),
				chart("Refused pools", "Triggers and named pools that get errors because of their settings or namespace. Empty if there are none.", count, third,
					query{"{{pool}}", topTen(pools.gauge("laravel_queue_pool_refused") + " == 1")}),
				chart("KEDA's calls", "gRPC calls by status code, summed over replicas, since KEDA usually calls only one.", perSecond, third,
					query{"{{code}}", sumBy("code", "rate("+exporters.metric("laravel_queue_exporter_keda_requests_total")+"[$__rate_interval])")})),
			newRow("Is the data fresh?",
				chart("Replicas reading each store", "Replicas of the exporter with fresh data. At 0 the store's queues are unknown, and autoscalers get errors.",
					count, third, query{"{{connection}}", sumBy(connections.labels, connections.metric("laravel_queue_up"))}),
				chart("Age of the data", "Time since the last good sample, on the replica that is furthest behind.",
					seconds, third, query{"{{connection}}", connections.gauge("laravel_queue_exporter_sample_age_seconds")}),
				chart("Load on each store", "Commands, queries or requests that the busiest replica sends.",
					perSecond, third, query{"{{connection}}", connections.rate("laravel_queue_exporter_store_commands_total")})),
		},
	}
}

func queueTable() *table.PanelBuilder {
	q := queues
	const inDepth = "?${datasource:queryparam}&${__url_time_range}&${namespace:queryparam}&var-job=${__data.fields.job:percentencode}" +
		"&var-connection=${__data.fields.connection:percentencode}&var-prefix=${__data.fields.prefix:percentencode}&var-queue=${__data.fields.queue:percentencode}"
	return listing("Queues", "Every queue now. A name opens that queue in depth. An empty cell is unknown.", full,
		column{"Wait", seconds, q.gauge("laravel_queue_wait_seconds")},
		column{"Oldest", seconds, q.gauge("laravel_queue_oldest_job_age_seconds")},
		column{"Target", seconds, q.gauge("laravel_queue_target_wait_seconds")},
		column{"Waiting", count, q.runnable()},
		column{"Running", count, q.running()},
		column{"Workers", count, q.gauge("laravel_queue_workers")},
		column{"Needed", count, q.gauge("laravel_queue_workers_needed")},
	).OverrideByName("queue", []dashboard.DynamicConfigValue{
		{Id: "links", Value: []map[string]string{{"title": "This queue in depth", "url": "/d/" + uid("queue") + inDepth}}},
	})
}
