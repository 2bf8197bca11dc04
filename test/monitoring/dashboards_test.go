package monitoring_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

type dashboard struct {
	Title      string
	Templating struct {
		List []struct{ Name, Type, Definition string }
	}
	Panels []panel
}

type panel struct {
	Title, Type, Description string
	Datasource               struct{ UID string }
	FieldConfig              struct{ Defaults struct{ Unit string } }
	Targets                  []struct{ Expr string }
}

func dashboards(t *testing.T) (all []dashboard) {
	for _, path := range glob(t, "../../dashboards/*.json") {
		var d dashboard
		require.NoError(t, json.Unmarshal([]byte(read(t, path)), &d))
		d.Panels = slices.DeleteFunc(d.Panels, func(p panel) bool { return p.Type == "row" })
		all = append(all, d)
	}
	return all
}

func TestEachPanelIsExplainedAndEachBoardHasTheVariables(t *testing.T) {
	for _, d := range dashboards(t) {
		var names []string
		for _, variable := range d.Templating.List {
			names = append(names, variable.Name)
		}
		assert.Subset(t, names, []string{"datasource", "connection", "prefix", "queue"}, d.Title)
		for _, p := range d.Panels {
			assert.NotEmpty(t, p.Description, p.Title)
			assert.NotEmpty(t, p.FieldConfig.Defaults.Unit, p.Title)
			assert.NotEmpty(t, p.Targets, p.Title)
			assert.Equal(t, "${datasource}", p.Datasource.UID, p.Title)
		}
	}
}

// expand does what Grafana would with every variable at All, and can keep a query to one replica.
func expand(expr, instance string) string {
	return strings.NewReplacer(
		`job=~"$job"`, fmt.Sprintf(`job=~".*", instance=~%q`, instance),
		`queue="$queue"`, `queue="default"`, `pool="$pool"`, `pool=~".*/worker"`, "$__rate_interval", "15s",
		"$namespace", ".*", "$connection", ".*", "$prefix", ".*", "$queue", ".*", "$horizon_prefix", ".*",
	).Replace(expr)
}

// total adds up what a query gave at one time.
func (s *site) total(expr string, at time.Time) (sum float64, series int, err error) {
	body, err := testenv.Get(s.prometheus.URL + "/api/v1/query?" + url.Values{"query": {expr}, "time": {at.Format(time.RFC3339Nano)}}.Encode())
	if err != nil {
		return 0, 0, err
	}
	var reply struct{ Data struct{ Result model.Vector } }
	err = json.Unmarshal([]byte(body), &reply)
	for _, sample := range reply.Data.Result {
		sum += float64(sample.Value)
	}
	return sum, len(reply.Data.Result), err
}

// compareReplicas wants two replicas together to give about what each gives alone, times factor.
func (s *site) compareReplicas(expr string, factor float64) error {
	at := time.Now().Add(-time.Second)
	both, series, err := s.total(expand(expr, ".*"), at)
	a, seriesOfA, errOfA := s.total(expand(expr, s.replicas[0].Addr), at)
	b, _, errOfB := s.total(expand(expr, s.replicas[1].Addr), at)
	if err := errors.Join(err, errOfA, errOfB); err != nil {
		return err
	}
	// Replicas sample at different moments. Unless they roughly agree, a sum could pass for a maximum.
	agree := min(a, b) > 0 && max(a, b) < 2*min(a, b)
	if !agree || series != seriesOfA || both < 0.8*factor*min(a, b) || both > 1.25*factor*max(a, b) {
		return fmt.Errorf("both replicas give %g in %d series, and each alone %g in %d and %g", both, series, a, seriesOfA, b)
	}
	return nil
}

func (s *site) testDashboards(t *testing.T) {
	countsReplicas := []string{"Replicas reading each store", "How far to trust it", "KEDA's calls"}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	queries := 0
	for _, d := range dashboards(t) {
		for _, p := range d.Panels {
			factor := 1.0
			if slices.Contains(countsReplicas, p.Title) {
				factor = 2
			}
			for _, target := range p.Targets {
				queries++
				testenv.Until(t, fmt.Sprintf("%s, %s: %s", d.Title, p.Title, target.Expr), func() error { return s.compareReplicas(target.Expr, factor) })
			}
		}
		for _, variable := range d.Templating.List {
			if variable.Type != "query" {
				continue
			}
			parts := labelValues.FindStringSubmatch(variable.Definition)
			require.NotNil(t, parts, variable.Definition)
			series := expand(parts[1], ".*")
			if variable.Name != "namespace" { // Only Kubernetes adds that label.
				series = fmt.Sprintf(`label_replace(%s, "found", "yes", %q, ".+") and on (found) label_replace(vector(1), "found", "yes", "", "")`, series, parts[2])
			}
			assert.NotEmpty(t, s.prometheus.Query(series), "%s: %s", d.Title, variable.Definition)
		}
	}
	t.Logf("%d panel queries", queries)
	assert.Error(t, s.compareReplicas(`sum(laravel_queue_jobs{job=~"$job"})`, 1), "a query that doubles must fail")
}
