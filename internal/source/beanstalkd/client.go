package beanstalkd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"golang.org/x/sync/errgroup"
)

const (
	commandTimeout = 5 * time.Second
	// pipelined commands are sent without waiting for each other's replies.
	pipelined = 64
)

// client is one connection, opened when needed.
type client struct {
	network, address string
	socket           net.Conn
	conn             *beanstalk.Conn

	commands, payloadBytes, unreadable uint64
}

type serverStats struct {
	id              string // changes with each start
	total, released int64
}

type tubeStats struct {
	exists                   bool
	ready, delayed, reserved int64
	total, deleted           int64
	watching, waiting        int64
	pauseSecondsLeft         int64 // of pause-tube
}

func (t tubeStats) size() int64 { return t.ready + t.delayed + t.reserved }

// use runs work on the connection, and drops it after any failure.
func (c *client) use(ctx context.Context, work func() error) error {
	if c.conn == nil {
		socket, err := (&net.Dialer{Timeout: commandTimeout}).DialContext(ctx, c.network, c.address)
		if err != nil {
			return err
		}
		c.socket, c.conn = socket, beanstalk.NewConn(socket)
	}
	socket := c.socket
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err := work()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.close()
	}
	return err
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// next readies the connection for one command.
func (c *client) next() *beanstalk.Conn {
	c.commands++
	_ = c.socket.SetDeadline(time.Now().Add(commandTimeout))
	return c.conn
}

func (c *client) listTubes() ([]string, error) { return c.next().ListTubes() }

func (c *client) serverStats() (serverStats, error) {
	fields, err := c.next().Stats()
	if _, network := errors.AsType[net.Error](err); err != nil && !network && !errors.Is(err, io.EOF) {
		err = errors.New("the reply is not beanstalkd's; check the address")
	}
	if err != nil {
		return serverStats{}, err
	}
	stats := serverStats{id: fields["id"] + "/" + fields["pid"]}
	err = numbers(fields, map[string]*int64{"total-jobs": &stats.total, "cmd-release": &stats.released})
	return stats, err
}

// statsOf reads many tubes in few round trips. The library keeps concurrent calls in order on its one connection.
func (c *client) statsOf(names []string) (map[string]tubeStats, error) {
	readings := make(map[string]tubeStats, len(names))
	for batch := range slices.Chunk(names, pipelined) {
		var group errgroup.Group
		var stats [pipelined]tubeStats
		for i, name := range batch {
			tube := beanstalk.NewTube(c.next(), name)
			group.Go(func() (err error) {
				stats[i], err = readStats(tube)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for i, name := range batch {
			readings[name] = stats[i]
		}
	}
	return readings, nil
}

func readStats(tube *beanstalk.Tube) (tubeStats, error) {
	fields, err := tube.Stats()
	if err != nil {
		return tubeStats{}, unlessGone(err)
	}
	t := tubeStats{exists: true}
	err = numbers(fields, map[string]*int64{
		"current-jobs-ready": &t.ready, "current-jobs-delayed": &t.delayed, "current-jobs-reserved": &t.reserved,
		"total-jobs": &t.total, "cmd-delete": &t.deleted, "current-watching": &t.watching, "current-waiting": &t.waiting,
	})
	t.pauseSecondsLeft, _ = strconv.ParseInt(fields["pause-time-left"], 10, 64) // Not every compatible server has the field.
	return t, err
}

// unlessGone forgives a tube or job that went away between two commands.
func unlessGone(err error) error {
	if errors.Is(err, beanstalk.ErrNotFound) {
		return nil
	}
	return err
}

func numbers(fields map[string]string, into map[string]*int64) error {
	for name, number := range into {
		var err error
		if *number, err = strconv.ParseInt(fields[name], 10, 64); err != nil {
			return fmt.Errorf("the statistics have no %s", name)
		}
	}
	return nil
}
