package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/alecthomas/kingpin/v2"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/collector"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/connect"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demo"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const demoGreeting = `Simulated jobs and workers are running on an embedded Redis. Three pools follow our demand.

  Status page  http://%[1]s/
  Metrics      http://%[1]s/metrics
  JSON         http://%[1]s/api/v1/queues

Ctrl-C stops it.
`

func demoCommand(app *kingpin.Application) (*kingpin.CmdClause, action) {
	cmd := app.Command("demo", "Serve simulated traffic and workers from an embedded Redis.")
	out := &outputs{maxQueues: collector.DefaultMaxQueues, historyStep: time.Second}
	wanted := cmd.Flag("web.listen-address", "Serve the status page and metrics here.").Default("127.0.0.1:10190").String()
	cmd.Flag("keda.listen-address", "Serve KEDA's external scaler here. Default: off.").PlaceHolder("ADDRESS").StringVar(&out.kedaAddress)

	return cmd, func(ctx context.Context, p process) error {
		address, err := freeAddress(ctx, *wanted)
		if err != nil {
			return err
		}
		out.web = &toolkit.FlagConfig{WebListenAddresses: &[]string{address}, WebConfigFile: new(string)}
		shop, err := demo.Start()
		if err != nil {
			return err
		}
		defer shop.Close()

		cfg := &config.Config{Pools: demo.Pools(), Connections: []config.Connection{{
			Name: "redis", Driver: queue.Redis, Laravel: []queue.LaravelConnection{{Name: "redis"}}, Default: true, LocationCertain: true,
			Redis: &config.Redis{Server: redisconn.Options{Addrs: []string{shop.Addr()}}},
		}}}
		connections, err := connect.Connections(cfg, p.logger)
		if err != nil {
			return err
		}
		connections[0].Target = demo.Target
		m, d := doctor.Attend(cfg, monitor.Options{Connections: connections, Pools: cfg.Pools, Logger: p.logger})
		_, _ = fmt.Fprintf(p.stdout, demoGreeting, address)
		return out.serve(ctx, p.logger, cfg, m, d, background(d.Run), func(ctx context.Context) error { return shop.Run(ctx, m) })
	}
}

// freeAddress tries an address before the greeting names it, and gives port 0 a number.
func freeAddress(ctx context.Context, address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%w; stop what is using the port, or choose another, as with --web.listen-address=127.0.0.1:0 for any free one", err)
	}
	return listener.Addr().String(), listener.Close()
}
