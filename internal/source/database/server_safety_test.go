package database_test

import (
	"database/sql"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// TestServerSafety runs on real servers, without the audit, which would soon find every row of so small a table.
func TestServerSafety(t *testing.T) {
	t.Parallel()
	for serverName, startServer := range map[string]func(testenv.T, ...string) *sqlenv.Server{
		"MariaDB": sqlenv.StartMariaDB, "PostgreSQL": sqlenv.StartPostgres,
	} {
		t.Run(serverName, func(t *testing.T) {
			t.Parallel()
			server := startServer(t)
			for name, test := range map[string]func(*testing.T, *fixture){
				"a late commit behind many gaps is in the next sample": testLateCommits,
				"a release between two statements is never a zero":     testReleaseBetweenStatements,
				"every result fits in a socket buffer":                 testResultSizes,
			} {
				t.Run(name, func(t *testing.T) {
					f := &fixture{Database: server.NewDatabase(t), t: t, clock: testenv.NewClock(time.Unix(1_800_000_000, 0))}
					f.Now = f.clock.Now
					test(t, f)
				})
			}
		})
	}
}

func (f *fixture) beginInsert(queueName string, rowCount int) *sql.Tx {
	transaction, err := f.Begin()
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = transaction.Rollback() })
	values := strings.Repeat(",('"+queueName+"', '{}', 0, 1, 1)", rowCount)
	_, err = transaction.Exec("INSERT INTO jobs (queue, payload, attempts, available_at, created_at) VALUES " + values[1:])
	require.NoError(f.t, err)
	return transaction
}

// addGaps appends rows, of which every twelfth has already finished.
func (f *fixture) addGaps(gapCount int) {
	const spacing = 12
	f.Fill(gapCount*spacing, spacing, testenv.Job{})
	f.Queue("queue3").Clear()
}

func (f *fixture) countStatements(action func()) uint64 {
	before, err := f.source.Sample(f.t.Context(), source.Request{Now: f.Now(), Extra: true})
	require.NoError(f.t, err)
	action()
	after, err := f.source.Sample(f.t.Context(), source.Request{Now: f.Now(), Extra: true})
	require.NoError(f.t, err)
	return after.Commands - before.Commands
}

func testLateCommits(t *testing.T, f *fixture) {
	f.open(database.Options{Server: f.Reader})
	f.source.SkipOptionalReads()
	f.addGaps(500)
	beforeFirstScan := f.beginInsert("before", 1)
	f.addGaps(500)
	f.sample()
	afterFirstScan := f.beginInsert("after", 1)
	bulk := f.beginInsert("bulk", 1000)
	f.addGaps(3000)
	for range 5 {
		assert.NotContains(t, f.sample(), "after")
	}
	assert.Less(t, f.countStatements(func() { f.sample() }), uint64(25), "gaps that no transaction owns are not all read again")

	require.NoError(t, afterFirstScan.Commit())
	assert.EqualValues(t, 1, f.sample()["after"].Pending)
	require.NoError(t, bulk.Commit())
	assert.EqualValues(t, 1000, f.sample()["bulk"].Pending)

	f.clock.Advance(time.Hour)
	f.sample()
	require.NoError(t, beforeFirstScan.Commit())
	queues := f.sample()
	assert.Equal(t, []int64{1, 1, 1000}, []int64{queues["before"].Pending, queues["after"].Pending, queues["bulk"].Pending})
}

func testReleaseBetweenStatements(t *testing.T, f *fixture) {
	proxy := startStatementProxy(t, &f.Reader)
	f.open(database.Options{Server: f.Reader})
	f.source.SkipOptionalReads()
	f.Queue("other").Later(1000, time.Hour, testenv.Job{})
	f.Queue("mail").Push(1, testenv.Job{})
	for requestIndex := int64(0); ; requestIndex++ {
		id := f.Queue("mail").Pop()
		release := f.beginInsert("mail", 1)
		_, err := release.Exec("DELETE FROM jobs WHERE id = " + id)
		require.NoError(t, err)
		f.Queue("other").Later(50, time.Hour, testenv.Job{})
		f.sample()

		var requestCount atomic.Int64
		beforeRequest := func() {
			if requestCount.Add(1) == requestIndex+1 {
				assert.NoError(t, release.Commit())
			}
		}
		proxy.beforeRequest.Store(&beforeRequest)
		counts := f.sample()["mail"].Counts
		proxy.beforeRequest.Store(nil)
		require.Positive(t, counts.Pending+counts.Reserved, "commit before request %d", requestIndex)
		if requestCount.Load() <= requestIndex {
			return
		}
		require.Equal(t, queue.Counts{Pending: 1}, f.sample()["mail"].Counts)
	}
}

func testResultSizes(t *testing.T, f *fixture) {
	proxy := startStatementProxy(t, &f.Reader)
	f.open(database.Options{Server: f.Reader})
	longName := strings.Repeat("😀", 255)
	f.Queue("a").Push(3000, testenv.Job{Padding: 2000})
	f.Queue(longName).Push(500, testenv.Job{})
	f.Do("UPDATE jobs SET payload = ? WHERE id % 2 = 0", strings.Repeat("😀", 1024))
	sample, err := f.try()
	require.NoError(t, err)
	require.Len(t, sample.Queues, 2)
	assert.EqualValues(t, 500, sample.Queues[1].Pending)

	failed, err := database.NewFailed(database.FailedOptions{Server: f.Reader, Resolver: newResolver("database")})
	require.NoError(t, err)
	defer failed.Close()
	require.NoError(t, failed.Annotate(t.Context(), f.Now(), sample))
	f.Fail(150, "database", longName)
	require.NoError(t, failed.Annotate(t.Context(), f.clock.Advance(time.Minute), sample))
	assert.InDelta(t, 150, sample.Queues[1].Failed, 0)

	const metadataBytes = 1024
	assert.LessOrEqual(t, proxy.getMaxResponseBytes(), 32<<10+metadataBytes)
}

// statementProxy measures the responses of a server, and can run a function before each request.
type statementProxy struct {
	beforeRequest atomic.Pointer[func()]

	mu                              sync.Mutex
	responseBytes, maxResponseBytes int
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

// startStatementProxy changes server to lead through the proxy.
func startStatementProxy(t *testing.T, server *database.Server) *statementProxy {
	target := net.JoinHostPort(server.Host, strconv.Itoa(server.Port))
	server.Port = testenv.Port(t)
	listener, err := net.Listen("tcp", net.JoinHostPort(server.Host, strconv.Itoa(server.Port)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &statementProxy{}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client, target)
		}
	}()
	return p
}

func (p *statementProxy) forward(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(io.MultiWriter(writerFunc(p.recordResponse), client), server) }()
	_, _ = io.Copy(io.MultiWriter(writerFunc(p.recordRequest), server), client)
}

func (p *statementProxy) recordRequest([]byte) {
	if hook := p.beforeRequest.Load(); hook != nil {
		(*hook)()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.responseBytes = 0
}

func (p *statementProxy) recordResponse(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.responseBytes += len(data)
	p.maxResponseBytes = max(p.maxResponseBytes, p.responseBytes)
}

func (p *statementProxy) getMaxResponseBytes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.maxResponseBytes
}
