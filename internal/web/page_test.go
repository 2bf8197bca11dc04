package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/browser"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/webtest"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

func desktop() browser.Screen { return browser.Screen{Width: 1440, Height: 900} }
func phone() browser.Screen   { return browser.Screen{Width: 360, Height: 740} }

func listen(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, tab browser.Tab, handler http.Handler, screen browser.Screen) {
	t.Helper()
	tab.Open(listen(t, handler), screen)
	tab.UntilText("#freshness", "Live")
}

// toSearch is the page's shortcut. The driver types the key even though the page cancels it.
const toSearch = "/" + kb.Backspace

const fitsTheScreen = `document.documentElement.scrollWidth <= innerWidth &&
	[...document.querySelectorAll('#queues, #detail, .summary')].every((e) => e.scrollWidth <= e.clientWidth)`

func TestPage(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t)
	for name, test := range map[string]func(*testing.T, browser.Tab){
		"says which queue is late and why":   pageExplainsLateness,
		"updates live and shows stale data":  pageFollowsOutages,
		"prints hostile names as text":       pagePrintsNamesAsText,
		"lists refused triggers as text":     pageListsRefusedTriggers,
		"works by keyboard on a phone":       pageWorksOnAPhone,
		"works behind a prefix and password": pageWorksBehindAProxy,
		"finds one queue among ten thousand": pageHandlesManyQueues,
		"has readable colours in both modes": pageHasContrast,
		"writes numbers as the API does":     pageFormatsAsTheAPI,
	} {
		t.Run(name, func(t *testing.T) { test(t, tab.For(t)) })
	}
	assert.Empty(t, tab.Console())
}

func pageExplainsLateness(t *testing.T, tab browser.Tab) {
	imports := webtest.Late("imports")
	handler := New(Options{Monitor: webtest.Watching(webtest.Idle("default"), imports), Findings: func() []doctor.Finding {
		return []doctor.Finding{{Name: "clock-skew", Severity: doctor.Warning, Saw: "Redis is 9s ahead.", Why: "Ages are off.", Fix: "Run NTP."},
			{Name: "eviction-policy", Severity: doctor.Unchecked, Saw: "INFO is refused."}}
	}})
	handler.history.record(handler.opts.Monitor.View())
	open(t, tab, handler, desktop())

	assert.Equal(t, "2 queues: 1 late.", tab.Text("#headline"))
	for _, text := range []string{"Late", "imports", "1,234", "3m 10s", "10m 17s / 1m", "12 / 2", `100% of it in App\Jobs\ImportCatalog`,
		fmt.Sprintf("More workers would help: it has 4 and needs %d.", imports.WorkersNeeded)} {
		assert.Contains(t, tab.Text(".queue"), text)
	}
	assert.Contains(t, tab.Text("#detail"), "The oldest job has waited 3m 10s, against a target of 1m.")
	assert.Contains(t, tab.Text("#detail"), fmt.Sprintf("Why it needs %d workers", imports.WorkersNeeded))
	assert.Equal(t, 4, browser.Eval[int](tab, `document.querySelectorAll('.chart svg[aria-label] .area[d^="M"]').length`))
	assert.Contains(t, tab.Text("#pools"), "bulk serves imports")
	assert.True(t, browser.Eval[bool](tab, fitsTheScreen))

	tab.Click("#doctor summary")
	tab.UntilText("#doctor", "Fix: Run NTP.")
	tab.UntilText("#summary", "The doctor has 1 finding")
	tab.UntilText("#doctor", "1 check could not run.")
	tab.Click("#doctor > details:last-of-type > summary")
	tab.UntilText("#doctor", "INFO is refused.")
	tab.Click(".manifest summary")
	tab.Click(".manifest button")
	tab.UntilText(".manifest button", "Copied")
	assert.Contains(t, tab.Text(".manifest pre"), `prefix: "shop-"`)
}

// poolsMonitor reports fixed pools.
type poolsMonitor struct {
	Monitor
	reports []monitor.Report
}

func (m poolsMonitor) Pools() []monitor.Report { return m.reports }

func pageListsRefusedTriggers(t *testing.T, tab browser.Tab) {
	m := poolsMonitor{Monitor: webtest.Watching(webtest.Idle("default"))}
	open(t, tab, New(Options{Monitor: m}), desktop())
	tab.UntilText("#pools", "others may be listed on another")

	const markup = `<img src=x onerror=alert(1)>`
	m.reports = []monitor.Report{{Name: "shop/" + markup, Pool: pool.Default(), Err: fmt.Errorf("%w: unknown setting %s", monitor.ErrInvalid, markup)}}
	open(t, tab, New(Options{Monitor: m}), desktop())
	tab.Click("#pools summary")
	for _, expected := range []string{"shop/" + markup, "Refused", "unknown setting " + markup} {
		tab.UntilText("#pools", expected)
	}
	assert.Zero(t, browser.Eval[int](tab, `document.querySelectorAll('#pools img').length`))
}

func pageFollowsOutages(t *testing.T, tab browser.Tab) {
	m := webtest.Watching(webtest.Idle("imports"))
	handler := New(Options{Monitor: m})
	var gone atomic.Bool
	open(t, tab, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gone.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		handler.ServeHTTP(w, r)
	}), desktop())
	tab.Click(".manifest summary")

	m.Show(webtest.Late("imports"))
	tab.UntilText("#headline", "1 late")
	assert.True(t, browser.Eval[bool](tab, `document.querySelector('.manifest').open && document.activeElement.matches('.manifest summary')`),
		"an update keeps what is open and focused")

	gone.Store(true)
	tab.UntilText("#stale", "status 502")
	assert.Contains(t, tab.Text("#freshness"), "Stale")
	assert.Equal(t, "The state of the queues is unknown.", tab.Text("#headline"))
	assert.Contains(t, browser.Eval[string](tab, `getComputedStyle(document.getElementById('queues')).filter`), "grayscale")

	m.Change(func(s *queue.Snapshot) { s.Err = errors.New("connection refused") })
	gone.Store(false)
	tab.UntilText("#headline", "Cannot read redis.")
	assert.Empty(t, tab.Text("#stale"))
	assert.NotRegexp(t, `\d`, tab.Text(".queue")+tab.Text(".summary .figures")+tab.Text("#pools"), "an unknown queue shows no number")
}

func pagePrintsNamesAsText(t *testing.T, tab browser.Tab) {
	hostile := `<img src=x onerror=alert(1)>"'&queue=x#%zz` + strings.Repeat("W", 200)
	q := webtest.Late(hostile)
	q.Classes[0].Name = hostile
	m := webtest.Watching(q, webtest.Idle("evil\u202egpj.\x1b[2J"), webtest.Idle("__proto__"), webtest.Idle("bad\xffbytes"))
	m.Change(func(s *queue.Snapshot) {
		s.Horizon = []queue.Horizon{{Prefix: hostile, Supervisors: []queue.Supervisor{{Name: hostile, Master: hostile}}}}
	})
	handler := New(Options{Monitor: m, Findings: func() []doctor.Finding { return []doctor.Finding{{Severity: doctor.Error, Saw: hostile}} }})

	for _, screen := range []browser.Screen{desktop(), phone()} {
		open(t, tab, handler, screen)
		assert.Equal(t, hostile, tab.Text(".queue a"))
		assert.Contains(t, tab.Text("#queues"), `evil\u202egpj.\u001b[2J`)
		assert.Contains(t, tab.Text("#doctor"), hostile)
		assert.Contains(t, tab.Text("#horizon"), hostile)
		assert.True(t, browser.Eval[bool](tab, fitsTheScreen), "list at %d px", screen.Width)

		tab.Click(".queue td")
		tab.Until(`document.body.classList.contains('chosen')`)
		assert.Equal(t, hostile, tab.Text("#detail h2"))
		assert.Zero(t, browser.Eval[int](tab, `document.querySelectorAll('main img').length`))
		assert.True(t, browser.Eval[bool](tab, fitsTheScreen), "detail at %d px", screen.Width)
	}
}

func pageWorksOnAPhone(t *testing.T, tab browser.Tab) {
	open(t, tab, New(Options{Monitor: webtest.Watching(webtest.Idle("default"), webtest.Late("imports"))}), phone())
	assert.True(t, browser.Eval[bool](tab, fitsTheScreen))
	assert.Contains(t, tab.Text(".queue"), "More workers would help")

	tab.Type(kb.Tab)
	tab.Until(`document.activeElement.id === 'freeze'`)
	tab.Type(kb.Tab + kb.Tab + kb.Tab + kb.Enter) // past the filter and the order
	tab.Until(`document.activeElement.id === 'detail'`)
	assert.Equal(t, "imports", tab.Text("#detail h2"))
	assert.False(t, browser.Eval[bool](tab, `document.getElementById('queues').checkVisibility()`))
	assert.True(t, browser.Eval[bool](tab, fitsTheScreen))

	tab.Type(kb.Escape)
	tab.Until(`document.activeElement.matches('.queue a') && document.activeElement.innerText === 'imports'`)
}

func pageWorksBehindAProxy(t *testing.T, tab browser.Tab) {
	handler := http.StripPrefix("/ops/queues", New(Options{Monitor: webtest.Watching(webtest.Late("imports"))}))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "secret" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	tab.Open(strings.Replace(url, "//", "//ops:secret@", 1)+"/ops/queues/#connection=redis&prefix=shop-&queue=imports", phone())
	tab.UntilText("#detail", "The oldest job has waited")
	assert.NotEqual(t, "rgba(0, 0, 0, 0)", browser.Eval[string](tab, `getComputedStyle(document.body).backgroundColor`))
}

func pageHandlesManyQueues(t *testing.T, tab browser.Tab) {
	open(t, tab, New(Options{Monitor: webtest.Watching(webtest.Tenants(10_000)...)}), desktop())
	assert.Equal(t, "10,000 queues: 100 late.", tab.Text("#headline"))
	assert.Equal(t, 50, browser.Eval[int](tab, `document.querySelectorAll('.queue.late').length`))

	tab.Click(".more button")
	tab.UntilText(".more", "Showing 100 of 10,000.")
	tab.Type(toSearch + ".7342.")
	tab.Until(`document.querySelectorAll('.queue').length === 1`)
	assert.Equal(t, "tenant.7342.tasks", tab.Text(".queue a"))
	assert.Equal(t, "10,000 queues: 100 late.", tab.Text("#headline"))
}

// pageHasContrast holds each colour of text to WCAG's 4.5 to 1, on each background.
func pageHasContrast(t *testing.T, tab browser.Tab) {
	var pages []string
	for _, dark := range []bool{false, true} {
		open(t, tab, New(Options{Monitor: webtest.Watching()}), browser.Screen{Width: 800, Height: 600, Dark: dark})
		pages = append(pages, browser.Eval[string](tab, `getComputedStyle(document.body).backgroundColor`))
		assert.Empty(t, browser.Eval[[]string](tab, `(() => {
			const light = (name) => getComputedStyle(document.body).getPropertyValue('--' + name).replace(/^#(.)(.)(.)$/, '#$1$1$2$2$3$3')
				.match(/\w\w/g).map((hex, i) => [0.2126, 0.7152, 0.0722][i] * ((parseInt(hex, 16) / 255 + 0.055) / 1.055) ** 2.4).reduce((a, b) => a + b, 0.05);
			return ['text', 'faint', 'blue', 'green', 'amber', 'red', 'violet'].flatMap((text) => ['page', 'card', 'sunken']
				.filter((back) => !(Math.max(light(text) / light(back), light(back) / light(text)) >= 4.5)).map((back) => text + ' on ' + back));
		})()`))
	}
	assert.NotEqual(t, pages[0], pages[1])
}

func pageFormatsAsTheAPI(t *testing.T, tab browser.Tab) {
	open(t, tab, New(Options{Monitor: webtest.Watching()}), desktop())
	for _, n := range []float64{0, 0.004, 0.034, 0.26, 0.9999, 1, 4.26, 9.99, 59.6, 60, 190, 3599.7, 3720, 90_000, 1234567} {
		got := browser.Eval[[]string](tab, fmt.Sprintf(`import('./assets/format.js').then((f) => [f.duration(%g), f.rate(%[1]g)])`, n))
		require.Equal(t, []string{words.Duration(n), words.Rate(n)}, got)
	}
}
