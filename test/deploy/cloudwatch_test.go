package deploy

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go/transport/http/protocol/awsquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// publication is the template's exporter task, publishing to moto.
type publication struct {
	t        *testing.T
	redis    *testenv.Redis
	exporter *testenv.Exporter
	client   *cloudwatch.Client
	metric   tree // the one that the policies read
}

func publish(t *testing.T, moto *testenv.Moto, all tree, redis *testenv.Redis) publication {
	redis.AddLeastUser("exporter", readerPassword)
	task := container(all, "Exporter")
	env := []string{task.at("Secrets.0.Name").text() + "=redis://exporter:" + readerPassword + "@" + redis.Addr + "/0"}
	for name, value := range byName(task.at("Environment")) {
		env = append(env, name+"="+value)
	}
	command := task.at("Command").texts()
	require.Equal(t, "serve", command[0])
	exporter := testenv.StartExporterEnv(t, append(env, testenv.AWSEnv(moto.URL)...),
		append(command[1:], "--cloudwatch.protocol=query", "--cloudwatch.interval=1s")...)

	client := cloudwatch.New(cloudwatch.Options{
		Region: testenv.AWSRegion, BaseEndpoint: &moto.URL, Credentials: aws.CredentialsProviderFunc(madeUpCredentials),
	}, func(o *cloudwatch.Options) { o.Protocol = awsquery.New(schemas.GraniteServiceVersion20100801) })
	return publication{t, redis, exporter, client, all.at("SilenceAlarm.Properties")}
}

func madeUpCredentials(context.Context) (aws.Credentials, error) {
	return aws.Credentials{AccessKeyID: testenv.AWSKeyID, SecretAccessKey: testenv.AWSSecretKey}, nil
}

// statistic is over all points so far, under exactly the template's namespace and dimensions. It is none without any.
func (p publication) statistic(name, stat string) float64 {
	metric := &types.Metric{Namespace: new(p.metric.at("Namespace").text()), MetricName: &name}
	for dimension, value := range byName(p.metric.at("Dimensions")) {
		metric.Dimensions = append(metric.Dimensions, types.Dimension{Name: &dimension, Value: &value})
	}
	reply, err := p.client.GetMetricData(p.t.Context(), &cloudwatch.GetMetricDataInput{
		StartTime: new(time.Now().Add(-time.Hour)), EndTime: new(time.Now().Add(time.Hour)),
		MetricDataQueries: []types.MetricDataQuery{{Id: new("all"), MetricStat: &types.MetricStat{Metric: metric, Stat: &stat, Period: new(int32(7200))}}},
	})
	require.NoError(p.t, err)
	return append(reply.MetricDataResults[0].Values, none)[0]
}

func (p publication) until(name, stat string, fits func(float64) bool) (value float64) {
	p.exporter.Until("the "+stat+" of "+name, func() error {
		value = p.statistic(name, stat)
		return expect(fits(value), "it is %g", value)
	})
	return value
}

func TestPoliciesReadOneMetricOfOurs(t *testing.T) {
	t.Parallel()
	all := resources(t, nil)
	var ours []string
	for _, metric := range all.having("MetricName") {
		if metric.at("Namespace").value == "ECS/ContainerInsights" {
			assert.Equal(t, map[string]string{"ClusterName": "Cluster", "ServiceName": "HorizonService"}, byName(metric.at("Dimensions")))
			continue
		}
		ours = append(ours, metric.at("Namespace").text()+metric.at("MetricName").text()+metric.at("Dimensions").text())
	}
	assert.Len(t, ours, 3)
	assert.Len(t, slices.Compact(ours), 1)
}

func TestTemplatesExporterPublishesWhatItsPoliciesRead(t *testing.T) {
	t.Parallel()
	moto := testenv.StartMoto(t)
	known := func(v float64) bool { return v >= 0 }
	start := func(t *testing.T, fill func(*testenv.Queue)) (tree, publication) {
		t.Parallel()
		all := resources(t, map[string]string{"AWS::StackName": t.Name(), "AppName": "Laravel", "Queues": "high,default", "WorkersPerTask": "1"})
		redis := testenv.StartRedis(t)
		queue := redis.Queue("default")
		queue.RetryAfter = 15 * time.Minute
		fill(queue)
		return all, publish(t, moto, all, redis)
	}

	t.Run("idle, then unreadable", func(t *testing.T) {
		all, p := start(t, func(*testenv.Queue) {})
		for _, name := range []string{"JobsRunnable", "BacklogSeconds", "WaitSeconds", "OldestJobAgeSeconds"} {
			assert.Zero(t, p.until(name, "Maximum", known), name)
		}
		name := p.metric.at("MetricName").text()
		assert.Equal(t, policies{0, 0}, decide(t, all, series{p.until(name, "Maximum", known)}, series{2}))
		assert.Empty(t, p.redis.ListACLRefusals(), "the read-only user lacks a right")

		p.redis.Kill()
		p.exporter.UntilMetric(0, "laravel_queue_up")
		// A round may still be on its way, but then they must stop.
		p.exporter.Until("the points to stop", func() error {
			before := p.statistic(name, "SampleCount")
			untilSamples(t, p.exporter.URL, 3)
			return expect(p.statistic(name, "SampleCount") == before, "they go on")
		})
	})

	t.Run("four long jobs and no backlog", func(t *testing.T) {
		all, p := start(t, func(q *testenv.Queue) {
			q.Push(4, testenv.Job{Timeout: 660})
			for range 4 {
				q.Pop()
			}
		})
		needed := p.until(p.metric.at("MetricName").text(), "Minimum", known)
		assert.Equal(t, 4.0, needed, "from the first point on")
		assert.Equal(t, policies{1, 0}, decide(t, all, series{needed}, series{4}))
		assert.Zero(t, p.until("JobsRunnable", "Maximum", known))
	})

	t.Run("fifty ready jobs and no task", func(t *testing.T) {
		all, p := start(t, func(q *testenv.Queue) { q.Push(50, testenv.Job{}) })
		needed := p.until(p.metric.at("MetricName").text(), "Minimum", known)
		assert.LessOrEqual(t, needed, 50.0)
		decision := decide(t, all, series{needed}, series{none})
		assert.Greater(t, decision.load, 1.0)
		assert.Positive(t, decision.step)
		assert.Equal(t, 50.0, p.until("JobsRunnable", "Minimum", known))
		for _, name := range []string{"BacklogSeconds", "WaitSeconds", "OldestJobAgeSeconds"} {
			p.until(name, "Maximum", func(v float64) bool { return v > 0 })
		}
	})
}
