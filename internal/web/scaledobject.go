package web

import (
	"cmp"
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/gosimple/slug"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	defaultScalerAddress = "laravel-queue-exporter.default.svc:10191"
	// maxObjectName leaves room for the keda-hpa- in front of the HPA's name, which must fit 63.
	maxObjectName = 54
)

//go:embed scaledobject.yaml.tmpl
var scaledObjectTemplate string

var errUnnameable = errors.New("a trigger cannot name this queue exactly, because of a comma, a * or spaces in its name: match it with a glob instead")

// ScalerEndpoint is how KEDA connects to the exporter.
type ScalerEndpoint struct {
	Address                        string // host:port; empty gives the chart's default
	TLS, RequiresClientCertificate bool
}

// scaledObject writes a KEDA manifest that can only ever match this queue.
func scaledObject(id queue.ID, scaler ScalerEndpoint) (string, error) {
	p, err := pool.Parse(map[string]string{"connection": id.Connection, "prefix": id.Prefix, "queues": id.Name}, nil)
	exact := err == nil && slices.Equal(p.Queues, []string{id.Name}) && p.Prefix == id.Prefix
	if !exact || pool.IsGlob(id.Name) || !utf8.ValidString(id.Prefix+id.Name) {
		return "", errUnnameable
	}
	// Go's escapes for valid UTF-8 are all valid in YAML's double quotes.
	manifest, err := template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(scaledObjectTemplate)
	if err != nil {
		return "", err
	}
	scaler.Address = cmp.Or(scaler.Address, defaultScalerAddress)
	var text strings.Builder
	err = manifest.Execute(&text, map[string]any{"Name": objectName(id.Name), "Scaler": scaler, "Queue": id})
	return text.String(), err
}

// objectName makes a valid Kubernetes name from any queue name.
func objectName(queueName string) string {
	name := "worker-" + strings.ReplaceAll(slug.Make(queueName), "_", "-")
	return strings.TrimRight(name[:min(len(name), maxObjectName)], "-")
}
