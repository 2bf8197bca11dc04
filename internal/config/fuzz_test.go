package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireSound holds for any input: it is refused briefly, or gives connections that have a store.
func requireSound(t *testing.T, cfg *Config, err error) {
	if err != nil {
		require.LessOrEqual(t, strings.Count(err.Error(), "\n"), 2*maxMistakes)
		return
	}
	require.NotEmpty(t, cfg.Connections)
	for _, c := range cfg.Connections {
		require.NotEmpty(t, c.Store())
		require.Positive(t, c.Targets.For("default"))
	}
	require.NotEmpty(t, cfg.String())
}

func FuzzDotenv(f *testing.F) {
	for _, seed := range []string{stock8To10, stock11, "A=\"x\n${A}\"\nREDIS_URL=rediss://u:${A}@h/1", "export DB_URL='sqlite:///x' # c\r\n"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "APP_CONFIG_CACHE") {
			t.Skip("it could name any file of this machine")
		}
		cfg, err := withDotenv(text).loadIn(t, dir)
		requireSound(t, cfg, err)
	})
}

func FuzzCachedConfig(f *testing.F) {
	for _, overrides := range []string{"", threeConnections, horizonPlan} {
		f.Add(exportConfig(f, overrides))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := withFlags("--laravel.path=DIR").withFile(defaultCacheFile, text).loadIn(t, dir)
		requireSound(t, cfg, err)
	})
}

func FuzzConfigFile(f *testing.F) {
	for _, seed := range []string{twoApplications, "connections:\n  a: &a {sqs.region: x}\n  b: {<<: [*a], interval: 2}\n", "pools: {p: {metric: jobs}}\n---\n"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if (strings.Contains(text, "File") || strings.Contains(text, "path") || strings.Contains(text, "Cache")) && text != twoApplications {
			t.Skip("it could name any file of this machine")
		}
		cfg, err := twoApplicationsAs(text).loadIn(t, dir)
		requireSound(t, cfg, err)
	})
}

// FuzzPasswordInURL checks that a password which was not percent-encoded never shows.
func FuzzPasswordInURL(f *testing.F) {
	f.Add("", "")
	f.Add("1/", "#")
	f.Add("@", "?x=")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, start := range []string{"--redis.url=redis", "--database.url=mysql"} {
			cfg, err := withFlags(start+"://user:"+before+"hunter2"+after+"@host/0").loadIn(t, "")
			requireSound(t, cfg, err)
			if err != nil {
				require.NotContains(t, err.Error(), "hunter2")
			} else {
				require.NotContains(t, cfg.String(), "hunter2")
			}
		}
	})
}
