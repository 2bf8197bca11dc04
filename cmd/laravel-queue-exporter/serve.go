package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/adapter"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/collector"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/connect"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/serve"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web"
)

func serveCommand(app *kingpin.Application) (*kingpin.CmdClause, action) {
	cmd := app.Command("serve", "Sample the stores, and serve metrics and demand.").Default()
	out := addOutputFlags(cmd)
	cloud := addCloudWatchFlags(cmd)
	stores := config.AddFlags(cmd)
	checkOnly := cmd.Flag("config.check", "Check the configuration, print what would be read, and exit.").Bool()

	return cmd, func(ctx context.Context, p process) error {
		cfg, err := stores.Load(os.LookupEnv)
		if err != nil {
			return err
		}
		cache := connect.NewCache(p.logger)
		connections, err := cache.Build(cfg)
		if err != nil {
			return err
		}
		m, d := doctor.Attend(cfg, monitor.Options{Connections: connections, Pools: cfg.Pools, Logger: p.logger})
		if err := toolkit.Validate(*out.web.WebConfigFile); err != nil {
			return fmt.Errorf("--web.config.file: %w", err)
		}
		if err := out.addCloudWatch(*cloud, m, p.logger); err != nil {
			return err
		}
		if *checkOnly {
			_, err := fmt.Fprint(p.stdout, cfg)
			return err
		}
		watch := func(ctx context.Context) {
			stores.Watch(ctx, os.LookupEnv, cfg, p.logger, func(changed *config.Config) error { return reloadConnections(changed, cache, d, p.logger) })
		}
		return out.serve(ctx, p.logger, cfg, m, d, background(d.Run), background(watch))
	}
}

// reloadConnections follows a deploy that has changed the application's configuration.
func reloadConnections(cfg *config.Config, cache *connect.Cache, d *doctor.Doctor, logger *slog.Logger) error {
	connections, err := cache.Build(cfg)
	if err != nil {
		return err
	}
	d.SetConnections(cfg, connections)
	logger.Info("The application's configuration has changed")
	logConnections(cfg, logger)
	return nil
}

func logConnections(cfg *config.Config, logger *slog.Logger) {
	for _, c := range cfg.Connections {
		if !c.Optional {
			logger.Info("Watching", "connection", c.Name, "store", c.Store())
		}
	}
}

// outputs holds the flags that say where answers go.
type outputs struct {
	web         *toolkit.FlagConfig
	maxQueues   count
	historyStep time.Duration // 0: the page's own

	keda                        externalscaler.Options
	kedaAddress, kedaAdvertised string
	adapter                     adapter.Options
	adapterAddress              string

	// Of outputs that need no listener.
	services   []serve.Service
	collectors []prometheus.Collector
}

// count is a flag's whole number above zero.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if *c = count(n); err != nil || n < 1 {
		return fmt.Errorf("--metrics.max-queues: got %.40q, want a whole number above 0", text)
	}
	return nil
}

func addOutputFlags(cmd *kingpin.CmdClause) *outputs {
	o := &outputs{web: kingpinflag.AddFlags(cmd, "127.0.0.1:10190")}
	cmd.Flag("metrics.max-queues", "Queues of a connection that get series of their own; the rest are added up.").
		Default(strconv.Itoa(collector.DefaultMaxQueues)).SetValue(&o.maxQueues)

	text := func(name, placeholder string, target *string, help string) {
		cmd.Flag(name, help).PlaceHolder(placeholder).StringVar(target)
	}
	text("keda.listen-address", "ADDRESS", &o.kedaAddress, "Serve KEDA's external scaler here, such as :10191. Default: off.")
	text("keda.advertised-address", "HOST:PORT", &o.kedaAdvertised, "Where KEDA reaches us, for the ScaledObject on the status page.")
	text("keda.tls.cert-file", "FILE", &o.keda.CertFile, "Certificate of the scaler; turns TLS on.")
	text("keda.tls.key-file", "FILE", &o.keda.KeyFile, "Key of that certificate.")
	text("keda.tls.client-ca-file", "FILE", &o.keda.ClientCAFile, "Require a client certificate that this CA signed.")
	text("adapter.listen-address", "ADDRESS", &o.adapterAddress, "Serve the HPA's external metrics API here, such as :6443. Default: off.")
	text("adapter.tls.cert-file", "FILE", &o.adapter.CertFile, "Certificate of the adapter. Default: self-signed, kept in memory.")
	text("adapter.tls.key-file", "FILE", &o.adapter.KeyFile, "Key of that certificate.")
	text("adapter.kubeconfig", "FILE", &o.adapter.Kubeconfig, "Reaches the API server that vouches for callers. Default: the pod's service account.")
	return o
}

// serve runs the monitor, every output that is turned on and any further services, until ctx ends.
func (o *outputs) serve(ctx context.Context, logger *slog.Logger, cfg *config.Config, m *monitor.Monitor, d *doctor.Doctor, services ...serve.Service) error {
	logger.Info("Starting "+programName, "version", version.Info())
	logConnections(cfg, logger)
	o.keda.Monitor, o.keda.Logger = m, logger
	o.adapter.Monitor, o.adapter.Logger = m, logger
	if o.kedaAddress != "" {
		o.keda.Metrics = externalscaler.NewMetrics()
		o.collectors = append(o.collectors, o.keda.Metrics.Collectors()...)
	}
	scaler := web.ScalerEndpoint{Address: o.kedaAdvertised, TLS: o.keda.CertFile != "", RequiresClientCertificate: o.keda.ClientCAFile != ""}
	pages := web.New(web.Options{Monitor: m, Findings: d.Findings, Scaler: scaler, HistoryStep: o.historyStep})
	services = append(services, o.services...)
	services = append(services,
		background(pages.Run),
		listening("keda", o.kedaAddress, logger, externalscaler.Serve, o.keda),
		listening("adapter", o.adapterAddress, logger, adapter.Serve, o.adapter),
	)
	err := serve.Run(ctx, serve.Options{
		Monitor:  m,
		Web:      o.web,
		Metrics:  collector.New(collector.Options{Monitor: m, MaxQueues: int(o.maxQueues), Extra: o.collectors, Logger: logger}),
		Pages:    pages,
		Services: services,
		Logger:   logger,
	})
	if err == nil {
		logger.Info("Stopped")
	}
	return err
}

// listening runs a server on an address, unless that is empty.
func listening[Options any](name, address string, logger *slog.Logger, server func(context.Context, net.Listener, Options) error, opts Options) serve.Service {
	return func(ctx context.Context) error {
		if address == "" {
			return nil
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("--%s.listen-address: %w", name, err)
		}
		logger.Info("Listening on", "output", name, "address", listener.Addr().String())
		return server(ctx, listener, opts)
	}
}

// background makes a service of work that cannot fail.
func background(work func(context.Context)) serve.Service {
	return func(ctx context.Context) error {
		work(ctx)
		return nil
	}
}
