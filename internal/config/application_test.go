package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesAreFoundAsLaravelFindsThem(t *testing.T) {
	t.Parallel()
	const fromFile = "QUEUE_CONNECTION=redis\nREDIS_HOST=file\n"
	cache := exportConfig(t, "")
	for _, flag := range []string{"--laravel.path=DIR", "--laravel.env-file=DIR/.env"} {
		application := func() setup {
			return withFlags(flag).withFile(".env", fromFile).withFile(".env.production", "REDIS_HOST=production").withFile("moved.php", cache)
		}
		for name, c := range map[string]struct {
			setup
			expectedHost string
		}{
			".env":                     {application(), "file"},
			"APP_ENV":                  {application().withEnvironment("APP_ENV=production"), "production"},
			"APP_ENV without a file":   {application().withEnvironment("APP_ENV=staging"), "file"},
			"APP_ENV only in .env":     {application().withFile(".env", fromFile+"APP_ENV=production"), "file"},
			"cache":                    {application().withFile(defaultCacheFile, cache), "redis.test"},
			"cache beside broken .env": {application().withFile(defaultCacheFile, cache).withFile(".env", "A=b c"), "redis.test"},
			"APP_CONFIG_CACHE":         {application().withEnvironment("APP_CONFIG_CACHE=moved.php"), "redis.test"},
			"APP_CONFIG_CACHE in .env": {application().withFile(".env", fromFile+"APP_CONFIG_CACHE=moved.php"), "redis.test"},
			"moved cache is missing":   {application().withFile(defaultCacheFile, cache).withEnvironment("APP_CONFIG_CACHE=gone.php"), "file"},
		} {
			assert.Equal(t, []string{c.expectedHost + ":6379"}, c.only(t).Redis.Server.Addrs, "%s: %s", flag, name)
		}
	}
}

func TestCacheBesideEnvFileFallsBackToVariables(t *testing.T) {
	t.Parallel()
	const variables = "QUEUE_CONNECTION=redis\nREDIS_HOST=redis.test"
	for expectedWarning, s := range map[string]setup{
		"the file is incomplete":       withDotenv(variables).withFile(defaultCacheFile, "<?php"),
		"the environment overrides it": withDotenv(variables).withFile(defaultCacheFile, exportConfig(t, "")).withEnvironment("REDIS_USERNAME=ro"),
		"line 3 has no closing quote":  withDotenv(variables + "\nA=\"x\nREDIS_DB=2"),
	} {
		c := s.only(t)
		assert.False(t, c.LocationCertain)
		require.Len(t, c.Origin.Warnings, 1)
		assert.Contains(t, c.Origin.Warnings[0], expectedWarning)
	}
}

func TestStaleVariablesAreListed(t *testing.T) {
	t.Parallel()
	application := withCache(t, "")
	const matching = "APP_NAME=Shop\nQUEUE_CONNECTION=redis\nREDIS_HOST=redis.test\nREDIS_PASSWORD=null\nDB_PORT=3306\nHORIZON_PREFIX=unused\n"
	assert.Empty(t, application.withFile(".env", matching).only(t).Origin.StaleVariables)
	assert.Equal(t, []string{"REDIS_DB", "REDIS_PASSWORD"}, application.withFile(".env", matching+"REDIS_DB=1\nREDIS_PASSWORD=new").only(t).Origin.StaleVariables)
}

func TestUnexpandedPrefixFromSystemdGivesBothForms(t *testing.T) {
	c := withFlags().withEnvironment("APP_NAME=shop", "REDIS_PREFIX=${APP_NAME}:").only(t)
	assert.Equal(t, []string{"shop:", "${APP_NAME}:"}, c.Redis.Prefixes)
}
