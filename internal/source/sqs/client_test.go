package sqs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAPrefixTells(t *testing.T) {
	for prefix, want := range map[string][2]string{
		"https://sqs.eu-west-1.amazonaws.com/123456789012":      {"eu-west-1", ""},
		"https://us-gov-west-1.queue.amazonaws.com/12345678901": {"us-gov-west-1", ""},
		"https://sqs.cn-north-1.amazonaws.com.cn/123456789012":  {"cn-north-1", ""},
		"https://sqs.us-east-2.api.aws/123456789012":            {"us-east-2", ""},
		"http://127.0.0.1:9324/queue":                           {"", "http://127.0.0.1:9324"},
		"":                                                      {"", ""},
	} {
		assert.Equal(t, want, [2]string{regionOf(Options{Prefix: prefix}), endpointOf(prefix)}, prefix)
	}
}
