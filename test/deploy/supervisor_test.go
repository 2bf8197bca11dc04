package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// As in deploy/supervisor/queue.conf.
const baseline, extras, peak = 2, 8, 4

// machine is a supervisord with the shipped programs.
type machine struct {
	t          *testing.T
	conf, path string
	recipe     []string // the arguments of scale-workers in the shipped crontab
}

func startMachine(t *testing.T, app *testenv.App, exporter *testenv.Exporter, shard string) machine {
	dir := testenv.Dir(t)
	artisan := app.Artisan()
	programs := strings.NewReplacer("php /var/www/app/artisan", strings.Join(artisan.Args, " "), "user=www-data\n", "").
		Replace(read(t, "deploy/supervisor/queue.conf"))
	conf := testenv.File(t, "supervisord.conf", fmt.Sprintf(`
[supervisord]
nodaemon=true
logfile=%[1]s/log
pidfile=%[1]s/pid
childlogdir=%[1]s
[unix_http_server]
file=%[1]s/socket
[supervisorctl]
serverurl=unix://%[1]s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
%[2]s`, dir, programs))
	cmd := testenv.Command(t, "supervisord", "--configuration", conf)
	cmd.Env = artisan.Env
	supervisord := testenv.Start(t, cmd)
	// Its workers have process groups of their own, so only it can end them.
	t.Cleanup(func() { assert.NoError(t, supervisord.Stop()) })

	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(dir, program)))
	recipe := capture(t, `scale-workers (queue [^)]*)\)`, read(t, "deploy/supervisor/queue.cron"))
	m := machine{t, conf, dir + ":" + os.Getenv("PATH"), strings.Fields(strings.Replace(recipe, "1/1", shard, 1) + " --url=" + exporter.URL)}
	supervisord.Until("the baseline to run", func() error { return expect(m.count("baseline") == baseline, "it does not") })
	return m
}

// count is a group's live processes.
func (m machine) count(group string) int {
	status, _ := testenv.Command(m.t, "supervisorctl", "--configuration", m.conf, "status").Output()
	return len(regexp.MustCompile(`(?m)^queue-`+group+`:\S+ +(RUNNING|STARTING|STOPPING)`).FindAll(status, -1))
}

func (m machine) scale(flags ...string) *exec.Cmd {
	cmd := testenv.ExporterCommand(m.t, []string{"PATH=" + m.path, "SUPERVISOR_CONF=" + m.conf}, append(m.recipe, flags...)...)
	cmd.Path = inRepository(m.t, "deploy/supervisor/scale-workers")
	return cmd
}

// schedule runs the crontab's line that starts or stops the peak group.
func (m machine) schedule(verb string) {
	group := capture(m.t, `supervisorctl `+verb+` '(\S+)'`, read(m.t, "deploy/supervisor/queue.cron"))
	testenv.Run(m.t, testenv.Command(m.t, "supervisorctl", "--configuration", m.conf, verb, group))
}

// mostAtOnce is the greatest number of jobs that ran together.
func mostAtOnce(attempts []testenv.Attempt) (most int) {
	for _, a := range attempts {
		running := 0
		for _, b := range attempts {
			if b.Start <= a.Start && a.Start < b.End {
				running++
			}
		}
		most = max(most, running)
	}
	return most
}

func TestTwoMachinesDrainABurst(t *testing.T) {
	t.Parallel()
	const ceiling, jobs = 11, 220
	redis := testenv.StartRedis(t)
	app := redis.App()
	exporter := testenv.StartExporterEnv(t, app.Env, "--redis.url="+redis.URL(), "--target-wait=2s")
	exporter.UntilReady()
	machines := []machine{startMachine(t, app, exporter, "1/2"), startMachine(t, app, exporter, "2/2")}
	flags := []string{fmt.Sprint("--max-workers=", ceiling), "--startup-time=1s"}
	// round runs the recipe twice at once on each machine, as an overlapping cron would.
	round := func() (added []int) {
		for _, m := range machines {
			for _, run := range []*testenv.Process{testenv.Start(t, m.scale(flags...)), testenv.Start(t, m.scale(flags...))} {
				_ = run.Wait()
				require.NotContains(t, run.Output(), "scale-workers:")
			}
			added = append(added, m.count("extra"))
		}
		return added
	}
	require.Equal(t, []int{0, 0}, round(), "while idle")

	app.Dispatch(testenv.Batch{Count: jobs, Runtime: time.Second})
	most := []int{0, 0}
	for deadline := time.Now().Add(3 * testenv.Patience); len(app.Attempts()) < jobs; untilSamples(t, exporter.URL, 2) {
		require.True(t, time.Now().Before(deadline), "the burst did not drain")
		for i, added := range round() {
			most[i] = max(most[i], added)
		}
	}
	assert.Equal(t, []int{6 - baseline, 5 - baseline}, most, "each machine reaches its share of the ceiling, and no more")
	attempts := app.Attempts()
	assertEachDoneOnce(t, attempts, jobs)
	assert.LessOrEqual(t, mostAtOnce(attempts), ceiling)
	assert.Greater(t, mostAtOnce(attempts), 2*baseline)

	testenv.Until(t, "the extra workers to go away", func() error {
		added := round()
		return expect(added[0]+added[1] == 0, "there are %v", added)
	})
	for _, m := range machines {
		assert.Equal(t, baseline, m.count("baseline"))
	}
	t.Logf("%d jobs in %.1f s, at most %d at once", jobs, attempts[jobs-1].End-attempts[0].Start, mostAtOnce(attempts))
}

// The exporter watches a backlog that these workers cannot reach, so its demand stays as high as it may.
func TestRecipeCountsThePeakGroupAndChangesNothingWithoutAnAnswer(t *testing.T) {
	t.Parallel()
	watched := testenv.StartRedis(t)
	watched.Queue("default").Push(5000, testenv.Job{})
	exporter := testenv.StartExporterEnv(t, watched.App().Env)
	exporter.UntilMetric(5000, "laravel_queue_jobs")
	exporter.UntilReady()
	m := startMachine(t, testenv.StartRedis(t).App(), exporter, "1/1")
	started := func(flags ...string) int {
		return strings.Count(testenv.Run(t, m.scale(flags...)), ": started")
	}

	m.schedule("start")
	assert.Zero(t, started(fmt.Sprint("--max-workers=", baseline+peak)))
	assert.Equal(t, 1, started(fmt.Sprint("--max-workers=", baseline+peak+1)))
	m.schedule("stop")
	assert.Zero(t, m.count("peak"))
	testenv.Until(t, "the extra worker to find no job", func() error { return expect(m.count("extra") == 0, "it runs") })
	assert.Equal(t, extras, started(), "the group's size is the bound")
	testenv.Until(t, "the extra workers to find no job", func() error { return expect(m.count("extra") == 0, "they run") })

	watched.Kill()
	exporter.UntilMetric(0, "laravel_queue_up")
	unreadable := refusal(t, m.scale())
	exporter.Kill()
	for _, said := range []string{unreadable, refusal(t, m.scale())} {
		assert.Contains(t, said, "nothing changes")
		assert.NotContains(t, said, "started")
	}
	assert.Equal(t, baseline, m.count("baseline"))
}

func TestSupervisorLetsAJobFinish(t *testing.T) {
	t.Parallel()
	programs := strings.Split(read(t, "deploy/supervisor/queue.conf"), "[program:")
	require.Len(t, programs, 4)
	for _, text := range programs[1:] {
		timeout := number(t, capture(t, `--timeout=(\d+)`, text))
		assert.Greater(t, number(t, capture(t, `stopwaitsecs=(\d+)`, text)), timeout)
		assert.Greater(t, number(t, capture(t, `RETRY_AFTER=(\d+)`, programs[0])), timeout)
		assert.Equal(t, capture(t, `--queues=(\S+)`, read(t, "deploy/supervisor/queue.cron")), capture(t, `--queue=(\S+)`, text))
	}
}

func TestSystemdUnitRunsWithTheDocsEnvironmentFile(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, "--requirepass", appsPassword)
	redis.AddLeastUser("exporter", readerPassword)
	redis.Queue("default").Push(3, testenv.Job{})
	unit := read(t, "deploy/systemd/"+program+".service")
	path := regexp.QuoteMeta(capture(t, `EnvironmentFile=(\S+)`, unit))
	file := capture(t, `(?s)`+path+` <<'EOF'\n(.*?)\nEOF`, read(t, "docs/supervisor.md"))
	env := strings.Split(strings.NewReplacer("PASSWORD", readerPassword, "127.0.0.1:6379", redis.Addr).Replace(file), "\n")

	require.Equal(t, "/usr/local/bin/"+program+" serve", capture(t, `ExecStart=(.*)`, unit))
	exporter := testenv.StartExporterEnv(t, env)
	exporter.UntilMetric(3, "laravel_queue_jobs")
	assert.NoError(t, exporter.Stop())
}
