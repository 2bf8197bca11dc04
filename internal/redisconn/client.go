// Package redisconn connects to every kind of Redis: one server, Sentinel or
// Cluster. It follows failovers, and tells when a server's data is not current.
package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	// poolSize covers a sample, a scan and the annotators at once.
	poolSize = 4
	// lifetime, in timeouts, is how long a connection is used. A name can move
	// to a new server while the old one still answers as a primary.
	lifetime = 20
)

// Client is a go-redis client that speaks RESP2. It is safe for concurrent use.
//
// A pipeline's Exec returns only the first error, and a command that failed has
// the value 0: check each one. A context's deadline ends a read, but its
// cancellation does not, so a hung server holds a caller for up to the timeout.
type Client struct {
	redis.UniversalClient

	opts      Options
	dialer    *dialer
	sentinels *sentinels             // nil without Sentinel
	identity  atomic.Pointer[string] // from the last good Check

	memory       atomic.Pointer[memoryReading] // nil until GetFreeMemory is called
	budgetedExec sync.Mutex
}

// Node is one server that holds keys. Its client belongs to the Client.
type Node struct {
	Addr string
	*redis.Client
}

// New returns a client that has not connected yet. It fails only as Validate does.
func New(opts Options) (*Client, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	logging.Disable() // Each line would repeat, once a sample, an error that is also returned.
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	c := &Client{opts: opts, dialer: newDialer(opts)}

	base := opts.forNode(opts.Addrs[0], opts.Credentials, c.dialer)
	if opts.Cluster {
		c.UniversalClient = newCluster(opts.Addrs, base)
		return c, nil
	}
	base.DB, base.OnConnect, base.ConnMaxLifetime = opts.DB, c.vet, lifetime*opts.Timeout
	if opts.Sentinel.Master != "" {
		c.sentinels = newSentinels(opts, c.dialer)
		base.Dialer = c.sentinels.dialPrimary
	}
	c.UniversalClient = redis.NewClient(base)
	return c, nil
}

func (o Options) forNode(addr string, login Credentials, d *dialer) *redis.Options {
	return &redis.Options{
		Addr:   addr,
		Dialer: d.dial,
		CredentialsProviderContext: func(context.Context) (string, string, error) {
			password, err := login.password()
			return login.Username, password, err
		},
		Protocol:                 2, // Replies then have one shape on every server and proxy.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		ContextTimeoutEnabled:    true,
		DialTimeout:              o.Timeout,
		ReadTimeout:              o.Timeout,
		DialerRetries:            1,
		MaxRetries:               1, // For a connection that died in the pool. The next sample is the real retry.
		PoolSize:                 poolSize,
		PipelinePoolSize:         -1,
	}
}

// Options returns the options that the client was built with.
func (c *Client) Options() Options { return c.opts }

// Primaries lists the servers that hold the keys between them now, sorted by
// address. Under Sentinel and Cluster it costs a round trip.
func (c *Client) Primaries(ctx context.Context) ([]Node, error) {
	switch client := c.UniversalClient.(type) {
	case *redis.ClusterClient:
		nodes, err := clusterPrimaries(ctx, client)
		if err != nil {
			return nil, fmt.Errorf("redis %s: %w", c.opts, c.opts.explain(err))
		}
		if len(nodes) == 0 {
			return nil, errors.New("the cluster has no primary that serves slots")
		}
		return nodes, nil
	default:
		node := Node{c.opts.Addrs[0], client.(*redis.Client)}
		if c.sentinels != nil {
			var err error
			if node.Addr, err = c.sentinels.primary(ctx); err != nil {
				return nil, err
			}
		}
		return []Node{node}, nil
	}
}

// FindPrimary returns the index of the node that holds key among primaries, or -1.
func (c *Client) FindPrimary(ctx context.Context, primaries []Node, key string) int {
	cluster, isCluster := c.UniversalClient.(*redis.ClusterClient)
	if !isCluster {
		return 0
	}
	owner, err := cluster.MasterForKey(ctx, key)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(primaries, func(node Node) bool { return node.Addr == owner.Options().Addr })
}

// Close ends every connection, those from Dial included.
func (c *Client) Close() error {
	err := c.UniversalClient.Close()
	if c.sentinels != nil {
		err = errors.Join(err, c.sentinels.close())
	}
	c.dialer.hangUp()
	return err
}
