package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/metrics/pkg/apis/external_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// The external metrics. The first three suit AverageValue targets, the rest Value targets.
const (
	workersNeeded  = "laravel_queue_workers_needed"
	jobsRunnable   = "laravel_queue_jobs_runnable"
	backlogSeconds = "laravel_queue_backlog_seconds"
	waitSeconds    = "laravel_queue_wait_seconds"
	oldestJobAge   = "laravel_queue_oldest_job_age_seconds"
)

func metricNames() []string {
	return []string{workersNeeded, jobsRunnable, backlogSeconds, waitSeconds, oldestJobAge}
}

const (
	// callTimeout keeps a request from holding one of the HPA controller's few workers.
	callTimeout = 5 * time.Second
	// maxValue keeps a value within an int64 of thousandths.
	maxValue      = 1e15
	maxCallerName = 253
)

type metricsProvider struct{ monitor Monitor }

func (metricsProvider) ListAllExternalMetrics() []provider.ExternalMetricInfo {
	var infos []provider.ExternalMetricInfo
	for _, name := range metricNames() {
		infos = append(infos, provider.ExternalMetricInfo{Metric: name})
	}
	return infos
}

// GetExternalMetric gives exactly one item or an error: the HPA adds items up, and takes none for a failure.
func (m metricsProvider) GetExternalMetric(
	ctx context.Context, namespace string, selector labels.Selector, info provider.ExternalMetricInfo,
) (*external_metrics.ExternalMetricValueList, error) {
	if !slices.Contains(metricNames(), info.Metric) {
		return nil, statusError(http.StatusNotFound, metav1.StatusReasonNotFound,
			fmt.Errorf("no external metric is named %.80q: use one of %s", info.Metric, strings.Join(metricNames(), ", ")))
	}
	p, err := parseSelector(selector, m.monitor.NamedPools())
	if err != nil {
		return nil, apierrors.NewBadRequest("metric selector: " + err.Error())
	}
	view := m.monitor.View()
	if prefix, _ := selector.RequiresExactMatch("prefix"); prefix != "" {
		if p.Prefix, err = completePrefix(p, view); err != nil {
			return nil, askError(err)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report, err := m.monitor.Ask(ctx, monitor.Caller{Namespace: namespace, Name: callerName(p)}, p)
	if err != nil {
		return nil, askError(err)
	}
	value, err := metricValue(info.Metric, report, view.Now)
	if err != nil {
		return nil, askError(err)
	}
	return &external_metrics.ExternalMetricValueList{Items: []external_metrics.ExternalMetricValue{{
		MetricName:   info.Metric,
		MetricLabels: report.Pool.Settings(),
		Timestamp:    metav1.NewTime(report.At),
		// Rounding up keeps a little work from reading as none.
		Value: *resource.NewMilliQuantity(int64(math.Ceil(min(value, maxValue)*1000)), resource.DecimalSI),
	}}}, nil
}

func metricValue(metric string, report monitor.Report, now time.Time) (float64, error) {
	switch metric {
	case workersNeeded:
		return float64(report.Workers), nil
	case jobsRunnable:
		return float64(report.Runnable), nil
	case backlogSeconds:
		return report.Backlog, nil
	case waitSeconds:
		return report.Wait, nil
	}
	if report.Oldest.Basis == queue.Unknown {
		return 0, fmt.Errorf("this store cannot tell how long its jobs have waited: scale on %s", workersNeeded)
	}
	return report.Oldest.Age(now), nil
}

// callerName stands in for the HPA's name, which a request does not carry.
func callerName(p pool.Pool) string {
	name := "hpa:" + cmp.Or(p.Name, strings.Join(p.Queues, ","))
	return name[:min(len(name), maxCallerName)]
}

func askError(err error) error {
	switch {
	case errors.Is(err, monitor.ErrInvalid):
		return apierrors.NewBadRequest(err.Error())
	case errors.Is(err, monitor.ErrForbidden):
		return statusError(http.StatusForbidden, metav1.StatusReasonForbidden, err)
	case errors.Is(err, monitor.ErrLimit):
		return statusError(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, err)
	}
	return apierrors.NewServiceUnavailable(err.Error())
}

// statusError keeps our wording, which ends up in the HPA's conditions.
func statusError(code int32, reason metav1.StatusReason, err error) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: err.Error()}}
}
