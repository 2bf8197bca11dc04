package horizon

import (
	"math"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func TestSupervisorOptions(t *testing.T) {
	for options, want := range map[string]queue.Supervisor{
		`{"balance":"auto","minProcesses":"2","maxProcesses":"6","timeout":"60"}`: {
			Balance: "auto", Strategy: "time", MinProcesses: 2, MaxProcesses: 6, TimeoutSeconds: 60,
		},
		`{"balance":"auto","autoScalingStrategy":"log","maxProcesses":3}`: {Balance: "auto", Strategy: "log", MaxProcesses: 3},
		`{"balance":"simple","autoScalingStrategy":"size"}`:               {Balance: "simple"},
		`{"balance":false,"maxProcesses":"1e99","timeout":-1}`:            {Balance: "off"},
	} {
		assert.Equal(t, want, parseOptions(options), options)
	}
}

func TestNumbersMayHaveADecimalComma(t *testing.T) {
	got, ok := new(prefix).parseMean("4", "250,5")
	assert.True(t, ok)
	assert.Equal(t, mean{4, 1.002}, got)
}

func FuzzProcesses(f *testing.F) {
	f.Add("pod:supervisor-1", `{"redis:high,{default}":2}`, `{"balance":"auto","maxProcesses":"6"}`, `["pod:supervisor-1","pod:gone"]`)
	f.Add("pod", `{"redis:":-1,":a":"1e308","a":null}`, `[]`, `{"a":"\ud800"}`)
	f.Add(":", `[]`, `s:2:"{}";`, `"`)
	f.Fuzz(func(t *testing.T, name, pools, options, listed string) {
		var c census
		p := new(prefix)
		c.addSupervisor(p, name, "running", pools, options)
		c.addMaster("pod", "running", listed)
		require.True(t, len(c.supervisors) == 1 || c.obscure && p.dropped != queue.Dropped{}, "a supervisor is read or counted as dropped")
		for _, s := range c.supervisors {
			require.Contains(t, []string{"auto", "simple", "off"}, s.Balance)
			require.True(t, s.MinProcesses >= 0 && s.MaxProcesses >= 0 && s.TimeoutSeconds >= 0 && s.TimeoutSeconds <= maxRuntime)
			for _, crew := range s.Crews {
				require.True(t, crew.Workers >= 0 && crew.Workers <= maxWorkers)
				for _, name := range crew.Queues {
					require.True(t, isName(name), "%q", name)
				}
			}
		}
		for _, name := range c.masters[0].Missing {
			require.True(t, utf8.ValidString(name))
		}
	})
}

func FuzzMean(f *testing.F) {
	for _, seed := range [][2]string{{"4", "209.88"}, {"", ""}, {"1.5", "NaN"}, {"1e15", "1e308"}, {`s:1:"4";`, "0x1p-2"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, throughput, runtime string) {
		p := new(prefix)
		m, ok := p.parseMean(p.decode(throughput), p.decode(runtime))
		require.True(t, m.runs >= 0 && m.runs <= maxCount && m.runs == math.Trunc(m.runs))
		require.True(t, m.value() >= 0 && m.value() <= maxRuntime+1)
		require.True(t, ok || p.dropped.Absurd == 1)
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("1800000000.25", "1800000001,5", 1800000001.5)
	f.Add("", "Inf", 0.0)
	f.Add("1800000009", "1800000001", 1800000001.0)
	f.Fuzz(func(t *testing.T, reservedAt, completedAt string, at float64) {
		p := new(prefix)
		seconds, ok := (&record{at: at, reservedAt: reservedAt, completedAt: completedAt}).runtime(p)
		require.True(t, seconds >= 0 && seconds <= maxRuntime)
		require.Equal(t, ok, p.dropped == queue.Dropped{}, "a record is used or counted as dropped")
	})
}
