package config

import (
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/sqs"
)

// sqsSettings holds the keys of an SQS connection in config/queue.php.
type sqsSettings struct{ prefix, suffix, queue, region, endpoint, key, secret, token value }

func (r *resolver) readSQSVariables() sqsSettings {
	s := sqsSettings{
		prefix:   r.env.get("SQS_PREFIX"),
		suffix:   r.env.get("SQS_SUFFIX"),
		queue:    r.env.get("SQS_QUEUE"),
		region:   r.env.get("AWS_DEFAULT_REGION"),
		endpoint: r.env.get("SQS_ENDPOINT"),
		key:      r.env.get("AWS_ACCESS_KEY_ID"),
		secret:   r.env.get("AWS_SECRET_ACCESS_KEY"),
	}
	token := r.env.get("AWS_SESSION_TOKEN")
	if token.at.file == s.key.at.file { // A token is valid only with the key that it was issued with.
		s.token = token
	}
	return s
}

// resolveSQS overrides the application's settings with our own.
func (r *resolver) resolveSQS(settings sqsSettings) *SQS {
	prefix := first(r.sqs.prefix, settings.prefix)
	s := &SQS{
		Prefix:   prefix.text(),
		Suffix:   first(r.sqs.suffix, settings.suffix).text(),
		Queues:   first(r.sqs.queues, settings.queue).list(),
		Region:   first(r.sqs.region, settings.region).text(),
		Endpoint: first(r.sqs.endpoint, settings.endpoint).text(),
		Runtime:  r.duration(r.sqs.runtime, leastRuntime, mostRuntime),
	}
	if strings.HasSuffix(s.Prefix, "/your-account-id") {
		if len(s.Queues) == 0 || !strings.Contains(s.Queues[0], "://") {
			r.add(prefix.at, "still ends in Laravel's placeholder, your-account-id")
		}
		s.Prefix = "" // A queue that is given by its URL needs none.
	}
	// Like Laravel, use the keys only when both are there.
	if settings.key.text() != "" && settings.secret.text() != "" {
		s.AccessKeyID = Secret(settings.key.text())
		s.SecretAccessKey = Secret(settings.secret.text())
		s.SessionToken = Secret(settings.token.text())
	}
	return s
}

// getQueueName returns the name of a queue that may be given by its URL.
func (s *SQS) getQueueName(nameOrURL string) string {
	if !strings.Contains(nameOrURL, "://") {
		return nameOrURL
	}
	return sqs.Names{Prefix: s.Prefix, Suffix: s.Suffix}.QueueName(nameOrURL)
}
