package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPastedYAMLErrorNamesLineAndCharacter(t *testing.T) {
	const noBreakSpace = "contains a no-break space (U+00A0)"
	for text, expected := range map[string]string{
		"targetWait:\u00a030s\ntargets:\n  low: 1h\n": "config.yml:1: " + noBreakSpace,
		"\u00a0targetWait: 30s\n":                     "config.yml:1: " + noBreakSpace,
		"targets:\r\n  a: 1h\r\n  \u00a0low: 1h\r\n":  "config.yml:3: " + noBreakSpace,
		"targets:\n  low\u200b: 1h\n":                 "config.yml:2: contains an invisible character (U+200B)",
		"targetWait: 30s\n\x1a":                       "config.yml:2: contains an invisible character (U+001A)",
		"```yaml\ntargetWait: 30s\n```\n":             "config.yml:1: ``` is a Markdown code fence",
		"targetWait: 30s\n~~~\n":                      "config.yml:2: ~~~ is a Markdown code fence",
		"targetWait: @30s\n":                          "config.yml:1: not valid YAML",
	} {
		actual := withYAML(text).refusal(t)
		assert.True(t, strings.HasPrefix(actual, expected), "%q: %s", text, actual)
	}
}

func TestNoBreakSpaceIsAllowedInValuesAndComments(t *testing.T) {
	for text, expected := range map[string]string{"\"\u00a0a\"": "\u00a0a", "a\u00a0b": "a\u00a0b", "a #\u00a0note": "a"} {
		connection := withYAML("connections:\n  redis:\n    redis.password: " + text).only(t)
		assert.Equal(t, expected, string(connection.Redis.Server.Password))
	}
}

func TestVariableExpansionCountsTowardsTheYAMLLimit(t *testing.T) {
	text := `pools: {a: {queues: [&a "${LONG}"` + strings.Repeat(",*a", 100_000) + "]}}"
	actual := withYAML(text).withEnvironment("LONG=" + strings.Repeat("q", 100_000)).refusal(t)
	assert.Equal(t, "config.yml: over the limit of 4 MiB of text, with its aliases and variables expanded", actual)
}
