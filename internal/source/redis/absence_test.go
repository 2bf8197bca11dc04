package redis_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestAPoolSettlesWhereAPrefixWithTheMarkerEnds(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{
		"name":            {"queues", "default"},
		"name and prefix": {"queues", "default", "prefix", "shop_queues:"},
		"glob":            {"queues", "def*"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.queueUnder("shop_queues:", "default").Push(2, job)
			r.start()
			assert.True(t, r.ask(settings...).Active)
			r.queueUnder("shop_queues:", "default").Push(1, job)
			r.run(2)
			assert.Equal(t, map[string]int64{"shop_queues:|default": 3}, r.sizes())
		})
	}
}

func TestAQueueWhoseAnnouncementWasLostIsSearchedForAtOnce(t *testing.T) {
	t.Parallel()
	for name, pushUnheard := range map[string]func(*rig){
		"the listener is cut off": func(r *rig) {
			r.Do("client", "kill", "type", "normal", "skipme", "yes")
			r.Do("client", "kill", "type", "pubsub")
			r.queue("tenant.2").Push(1, job)
		},
		"the sample fails": func(r *rig) {
			r.Do("acl", "setuser", "default", "-llen")
			r.queue("tenant.2").Push(1, job)
			r.run(1)
			require.Error(r.t, r.snapshot().Err)
			r.Do("acl", "setuser", "default", "+llen")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.opts.Conn = testenv.Connect(t, r.Options())
			r.opts.Scanner = keyscan.New(r.opts.Conn)
			r.queue("tenant.1").Later(1, time.Hour, job)
			r.start()
			require.False(t, r.ask("queues", "tenant.*").Active)
			r.run(1)

			passes := make(chan struct{}, 100)
			r.opts.Scanner.Watch(keyscan.Watcher{Ended: func() { passes <- struct{}{} }})
			ctx, cancel := context.WithCancel(t.Context())
			var scanning sync.WaitGroup
			defer scanning.Wait()
			defer cancel()
			scanning.Go(func() { r.opts.Scanner.Run(ctx) })
			<-passes

			pushUnheard(r)
			r.run(2)
			select {
			case <-passes:
			case <-time.After(8 * time.Second):
				t.Fatal("the scan kept its usual rest of ten seconds")
			}
			r.run(1)
			assert.True(t, r.ask("queues", "tenant.*").Active)
		})
	}
}

func TestARefusedLoginBetweenSamplesIsNoEmptyQueue(t *testing.T) {
	r := newRig(t)
	r.Do("acl", "setuser", "exporter", "on", ">pw", "~*", "+@all")
	opts := r.Options()
	opts.Username, opts.Password = "exporter", "pw"
	r.opts.Conn = testenv.Connect(t, opts)
	r.start()
	r.Do("acl", "setuser", "exporter", "resetpass", ">rotated")
	r.Do("client", "kill", "user", "exporter")
	r.queue("default").Push(1, job)
	_, err := r.try()
	assert.ErrorContains(t, err, "WRONGPASS")
}
