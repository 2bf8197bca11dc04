package testenv

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

// AddLeastUser creates the user that docs/redis.md gives, so that the page cannot drift from the code.
// kinds picks among its rules: "server" (the default), "cluster" and "sentinel".
func (r *Redis) AddLeastUser(name, password string, kinds ...string) {
	r.t.Helper()
	page, err := os.ReadFile(filepath.Join(Root(r.t), "docs", "redis.md"))
	require.NoError(r.t, err)
	if len(kinds) == 0 {
		kinds = []string{"server"}
	}
	command := []any{"acl", "setuser", name}
	for _, kind := range kinds {
		found := regexp.MustCompile(`(?m)^# On each ` + kind + `.*\nredis-cli ACL SETUSER exporter ((?:.*\\\n)*.*)`).FindSubmatch(page)
		require.NotNil(r.t, found, "docs/redis.md has no ACL for each %s", kind)
		for rule := range strings.FieldsSeq(strings.NewReplacer(`\`, "", "'", "").Replace(string(found[1]))) {
			command = append(command, strings.Replace(rule, "PASSWORD", password, 1))
		}
	}
	r.Do(command...)
}

// AddPreviousACLUser creates a user with the ACL of the first release, which lacks SUBSCRIBE and MEMORY USAGE.
func (r *Redis) AddPreviousACLUser(name, password string) {
	r.t.Helper()
	const rules = `on ~*queues:* ~*horizon* ~*illuminate:queue* resetchannels -@all
		+ping +info +time +select +scan +type +exists +client|id +client|tracking
		+llen +lindex +lrange +lpos +zcard +zcount +zrange +zrangebyscore
		+get +hmget +hstrlen +srandmember +zrevrangebyscore`
	command := []any{"acl", "setuser", name, ">" + password}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	r.Do(command...)
}

// ListACLRefusals returns what the ACL log holds, except CONFIG GET: the exporter
// tries that once, and the documented ACL omits it because it reveals passwords.
func (r *Redis) ListACLRefusals() (refusals []string) {
	for _, entry := range r.Client.ACLLog(context.Background(), 100).Val() {
		if entry.Object != "config|get" {
			refusals = append(refusals, entry.Reason+" "+entry.Object)
		}
	}
	return refusals
}
