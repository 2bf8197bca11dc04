package database

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// defaultMySQLSockets are the values of pdo_mysql.default_socket in common builds of PHP, whose php.ini we cannot read.
var defaultMySQLSockets = []string{"/var/run/mysqld/mysqld.sock", "/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock"}

// address is a TCP host or a Unix socket. PostgreSQL's socket is a directory, in which port names the file.
type address struct {
	host, socket string
	port         int
}

func (a address) String() string {
	return cmp.Or(a.socket, net.JoinHostPort(a.host, strconv.Itoa(a.port)))
}

// parseAddresses returns what PDO connects to, in the order in which to try it.
func (s Server) parseAddresses() ([]address, error) {
	isPostgres := driverName(s.Driver) == "pgsql"
	port := cmp.Or(s.Port, 3306)
	if isPostgres {
		port = cmp.Or(s.Port, 5432)
	}
	if s.Socket != "" {
		return []address{{socket: s.Socket, port: port}}, nil
	}
	var addresses []address
	for host := range strings.SplitSeq(s.Host, ",") {
		a, err := parseAddress(cmp.Or(strings.TrimSpace(host), "127.0.0.1"), port)
		if err != nil {
			return nil, err
		}
		if !isPostgres && !s.ForceTCP && strings.EqualFold(host, "localhost") {
			// Without a socket we are in another container than PHP, where only TCP can reach the server.
			a.socket = findSocket(defaultMySQLSockets)
		}
		addresses = append(addresses, a)
	}
	return addresses, nil
}

// parseAddress prefers a port in host to defaultPort, as PDO does.
func parseAddress(host string, defaultPort int) (address, error) {
	if strings.HasPrefix(host, "/") {
		return address{socket: host, port: defaultPort}, nil
	}
	unbracketed := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	_, err := netip.ParseAddr(unbracketed)
	if err == nil || !strings.Contains(host, ":") {
		return address{host: unbracketed, port: defaultPort}, nil
	}
	name, portText, _ := net.SplitHostPort(host)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || name == "" {
		// The value is not quoted, since a URL in this setting would hold a password.
		return address{}, fmt.Errorf("database host: expected a name or IP address with an optional port from 1 to 65535, such as db:%d or [::1]", defaultPort)
	}
	return address{host: name, port: int(port)}, nil
}

func findSocket(paths []string) string {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Type() == fs.ModeSocket {
			return path
		}
	}
	return ""
}
