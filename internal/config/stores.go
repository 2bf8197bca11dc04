package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

// maxStoreNameLength leaves room in a label value of 63 characters for a numeric suffix.
const maxStoreNameLength = 58

var invalidNameCharacters = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// buildStoreName returns the connection label of a further store of the config file's entry, if there is one.
func buildStoreName(entryName, laravelName string) string {
	name := invalidNameCharacters.ReplaceAllString(entryName+"-"+laravelName, "-")
	name = strings.TrimLeft(name, "_.-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), maxStoreNameLength)], "_.-"), "store")
}

// removeDuplicateStores drops each derived store that another connection
// already reads, which would count its jobs twice, and makes the names unique.
func removeDuplicateStores(connections []Connection) []Connection {
	explicit := slices.DeleteFunc(slices.Clone(connections), func(c Connection) bool { return c.derived })
	usedNames := map[string]bool{}
	for _, c := range explicit {
		usedNames[c.Name] = true
	}
	var kept []Connection
	for _, c := range connections {
		if c.derived {
			if slices.ContainsFunc(explicit, c.sharesQueues) || slices.ContainsFunc(kept, c.sharesQueues) {
				continue
			}
			baseName := c.Name
			for suffix := 2; usedNames[c.Name]; suffix++ {
				c.Name = fmt.Sprintf("%s-%d", baseName, suffix)
			}
			usedNames[c.Name] = true
		}
		kept = append(kept, c)
	}
	return kept
}

// sharesQueues reports whether both connections would read the same queues.
func (c *Connection) sharesQueues(other Connection) bool {
	switch {
	case c.Driver != other.Driver:
		return false
	case c.Redis != nil:
		a, b := c.Redis, other.Redis
		sharesPrefix := a.Prefixes == nil || b.Prefixes == nil || sharesItem(a.Prefixes, b.Prefixes)
		return isSameRedisServer(a.Server, b.Server) && a.Server.DB == b.Server.DB && sharesPrefix
	case c.Database != nil:
		a, b := c.Database, other.Database
		return isSameDatabase(a.Server, b.Server) && a.Server.Schema == b.Server.Schema && a.getFullName("jobs") == b.getFullName("jobs")
	case c.SQS != nil:
		a, b := c.SQS, other.SQS
		return strings.TrimRight(a.Prefix, "/") == strings.TrimRight(b.Prefix, "/") && a.Suffix == b.Suffix && a.Region == b.Region && a.Endpoint == b.Endpoint
	}
	return c.Beanstalkd.Address == other.Beanstalkd.Address
}

func sharesItem(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

func isSameRedisServer(a, b redisconn.Options) bool {
	return sharesItem(a.Addrs, b.Addrs) && a.Sentinel.Master == b.Sentinel.Master
}

// isSameDatabase compares the driver, address and database name.
func isSameDatabase(a, b database.Server) bool {
	normalize := strings.NewReplacer("mariadb://", "mysql://").Replace
	return normalize(a.String()) == normalize(b.String())
}

func (t *Table) getFullName(defaultName string) string {
	return t.Server.TablePrefix + cmp.Or(t.Name, defaultName)
}
