package sqs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/sqs"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.IsolateAWS()
	os.Exit(m.Run())
}

const token = "made-up-session-token"

// fixture is a source on a stand-in, with a clock that moves an interval for each sample. test/stores uses moto.
type fixture struct {
	*testenv.SQS
	t      *testing.T
	clock  *testenv.Clock
	source *sqs.Source
	last   *source.Sample
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return &fixture{SQS: testenv.StartSQS(t), t: t, clock: testenv.NewClock(time.Unix(1_800_000_000, 0))}
}

func (f *fixture) open(names sqs.Names, queues ...string) {
	var err error
	f.source, err = sqs.New(sqs.Options{
		Names: names, Queues: queues, Endpoint: f.URL, Runtime: 3 * time.Second,
		AccessKeyID: testenv.AWSKeyID, SecretAccessKey: testenv.AWSSecretKey, SessionToken: token,
	})
	require.NoError(f.t, err)
}

func (f *fixture) try(wanted ...string) (err error) {
	req := source.Request{Now: f.clock.Advance(sqs.DefaultInterval)}
	for _, name := range wanted {
		req.Wanted = append(req.Wanted, source.Want{Name: name})
	}
	f.last, err = f.source.Sample(f.t.Context(), req)
	return err
}

// pending gives each queue's count, or its error.
func (f *fixture) pending(wanted ...string) map[string]any {
	f.t.Helper()
	require.NoError(f.t, f.try(wanted...))
	found := map[string]any{}
	for _, o := range f.last.Queues {
		if found[o.ID.Name] = int(o.Pending); o.Err != nil {
			found[o.ID.Name] = o.Err
		}
	}
	return found
}

func refuse(action, code string) func(string) string {
	return func(asked string) string { return map[string]string{action: code}[asked] }
}

func TestAnObservationHoldsOnlyWhatSQSCanTell(t *testing.T) {
	f := newFixture(t)
	f.Set("default", 5, 2000, 3)
	f.open(sqs.Names{Prefix: f.Prefix}, "default")
	require.NoError(t, f.try())
	assert.Equal(t, []queue.Observation{{
		ID: queue.ID{Name: "default"}, At: f.clock.Now(), Pending: 5, Delayed: 2000, Reserved: 3, StatedRuntime: 3,
	}}, f.last.Queues)
	assert.Equal(t, uint64(1), f.last.Commands)
}

func TestNames(t *testing.T) {
	f := newFixture(t)
	for i, name := range []string{"mail-prod", "orders-prod.fifo", "mail-staging", "mail", "orders.fifo-prod"} {
		f.Set(name, i+1, 0, 0)
	}
	ours := map[string]any{"mail": 1, "orders.fifo": 2}
	for _, prefix := range []string{f.Prefix, f.Prefix + "/", ""} {
		names := sqs.Names{Prefix: prefix, Suffix: "-prod"}
		f.open(names)
		assert.Equal(t, ours, f.pending(), "listed")
		f.open(names, "mail", "orders.fifo")
		assert.Equal(t, ours, f.pending(), "named")
		f.open(names, f.Prefix+"/mail-prod", "ord*")
		assert.Equal(t, ours, f.pending(), "by URL and glob")
		f.open(names, "mail-prod")
		assert.Equal(t, map[string]any{"mail-prod": 1, "orders-prod.fifo": 2}, f.pending("orders-prod.fifo"), "the suffix is not doubled")
	}
	f.open(sqs.Names{Prefix: f.URL + "/999999999999", Suffix: "-prod"})
	assert.Empty(t, f.pending(), "the listed queues are another account's")
}

func TestAURLIsAskedForOnce(t *testing.T) {
	f := newFixture(t)
	f.Set("mail", 1, 0, 0)
	f.open(sqs.Names{}, "mail")
	f.pending()
	f.pending()
	assert.Equal(t, []int{1, 2, 0}, []int{f.Calls("GetQueueUrl"), f.Calls("GetQueueAttributes"), f.Calls("ListQueues")})
}

func TestListingPagesAndManyQueuesSlowUsDown(t *testing.T) {
	f := newFixture(t)
	for i := range 1100 {
		f.Set("tenant-"+strconv.Itoa(i), 1, 0, 0)
	}
	f.open(sqs.Names{Prefix: f.Prefix})
	assert.Len(t, f.pending(), 1100)
	assert.Equal(t, 2, f.Calls("ListQueues"))
	assert.Equal(t, 55*time.Second, f.last.Interval)
}

func TestQueuesComeAndGo(t *testing.T) {
	f := newFixture(t)
	f.Set("old", 1, 0, 0)
	f.open(sqs.Names{Prefix: f.Prefix})
	f.pending()
	f.Remove("old")
	f.Set("new", 2, 0, 0)
	assert.Empty(t, f.pending())
	assert.Equal(t, []queue.ID{{Name: "old"}}, f.last.Gone)

	extra, err := f.source.Sample(t.Context(), source.Request{Now: f.clock.Now(), Extra: true, Wanted: []source.Want{{Name: "new"}}})
	require.NoError(t, err)
	assert.Equal(t, int64(2), extra.Queues[0].Pending, "a named queue does not wait for the list")
	f.clock.Advance(time.Minute)
	assert.Equal(t, map[string]any{"new": 2}, f.pending())
}

func TestANamedQueueThatIsMissingIsUnknownNotZero(t *testing.T) {
	f := newFixture(t)
	f.Set("mail", 1, 0, 0)
	f.open(sqs.Names{Prefix: f.Prefix}, "mail")
	found := f.pending("typo")
	assert.Equal(t, 1, found["mail"])
	err, _ := found["typo"].(error)
	require.ErrorIs(t, err, source.ErrNoQueue)
	assert.ErrorContains(t, err, "suffix")
}

func TestWithoutTheRightToListOnlyGlobsAreUnknown(t *testing.T) {
	f := newFixture(t)
	f.Set("mail", 1, 0, 0)
	f.Refuse(refuse("ListQueues", "AccessDenied"))
	f.open(sqs.Names{Prefix: f.Prefix})
	require.ErrorContains(t, f.try(), "allow sqs:ListQueues; or name the queues")

	found := f.pending("mail", "tenant-*")
	assert.Equal(t, 1, found["mail"])
	assert.Contains(t, fmt.Sprint(found["tenant-*"]), "allow sqs:ListQueues")
}

func TestAListOutlivesAShortFailure(t *testing.T) {
	f := newFixture(t)
	f.Set("mail", 1, 0, 0)
	f.open(sqs.Names{Prefix: f.Prefix})
	f.pending()
	f.Refuse(refuse("ListQueues", "AccessDenied"))
	f.clock.Advance(2 * time.Minute)
	assert.Equal(t, map[string]any{"mail": 1}, f.pending())
	f.clock.Advance(5 * time.Minute)
	require.Error(t, f.try())
}

func TestBriefThrottlingIsRetried(t *testing.T) {
	f := newFixture(t)
	f.Set("mail", 1, 0, 0)
	codes := []string{"RequestThrottled", "ThrottlingException", ""}
	f.Refuse(func(string) (code string) {
		code, codes = codes[0], codes[1:]
		return code
	})
	f.open(sqs.Names{Prefix: f.Prefix}, "mail")
	assert.Equal(t, map[string]any{"mail": 1}, f.pending())
}

func TestRefusalsNameTheFixAndNoSecret(t *testing.T) {
	for code, want := range map[string]string{
		"RequestThrottled":      "raise the interval",
		"AccessDeniedException": "allow sqs:GetQueueAttributes",
		"SignatureDoesNotMatch": "check the credentials",
	} {
		t.Run(code, func(t *testing.T) {
			f := newFixture(t)
			f.Set("mail", 1, 0, 0)
			f.Refuse(refuse("GetQueueAttributes", code))
			f.open(sqs.Names{Prefix: f.Prefix}, "mail")
			err := f.try()
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), token)
		})
	}
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]sqs.Options{
		"SQS prefix":   {Names: sqs.Names{Prefix: "123456789012"}},
		"SQS endpoint": {Endpoint: "127.0.0.1:1"},
		"SQS runtime":  {Runtime: -time.Second},
	} {
		_, err := sqs.New(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestOptionsNeverPrintTheirKeys(t *testing.T) {
	opts := sqs.Options{SecretAccessKey: "hunter2", SessionToken: "hunter2"}
	asJSON, err := json.Marshal(opts)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", opts, opts, opts, asJSON), "hunter2")
}
