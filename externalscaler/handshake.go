package externalscaler

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"google.golang.org/grpc/credentials"
)

// tlsHandshakeRecord is the first byte that a TLS client sends. A plaintext gRPC client sends 'P'.
const tlsHandshakeRecord = 0x16

var errUnexpectedTLS = errors.New("the client uses TLS and the scaler does not: " +
	"set --keda.tls.cert-file and --keda.tls.key-file, or remove the trigger's enableTLS and authenticationRef")

// loggingCredentials reports the clients that disagree with the server about TLS, which gRPC drops silently.
type loggingCredentials struct {
	credentials.TransportCredentials

	warnings *warningLogger
	metrics  *Metrics
}

func (c *loggingCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if c.Info().SecurityProtocol != "tls" {
		return c.TransportCredentials.ServerHandshake(&plaintextConn{Conn: raw, onTLS: func() { c.reportFailure(raw, errUnexpectedTLS) }})
	}
	conn, info, err := c.TransportCredentials.ServerHandshake(raw)
	_, isPlaintext := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET): // a TCP probe closes without a handshake
	case isPlaintext:
		c.reportFailure(raw, errors.New("the scaler requires TLS and the client does not use it: give the trigger an authenticationRef with caCert"))
	default:
		cause := err
		if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Addr != nil {
			cause = opErr.Err // without the client's port, which would defeat deduplication
		}
		c.reportFailure(raw, fmt.Errorf("%w: check caCert, tlsClientCert and tlsClientKey in the TriggerAuthentication, and that the scaler's certificate names the host of scalerAddress", cause))
	}
	return conn, info, err
}

func (c *loggingCredentials) reportFailure(conn net.Conn, err error) {
	c.metrics.handshakeFailures.Inc()
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c.warnings.logOnce(host, "TLS handshake with a KEDA client failed", err, "client", host)
}

// plaintextConn calls onTLS if the client's first byte starts a TLS handshake.
type plaintextConn struct {
	net.Conn

	onTLS     func()
	firstRead sync.Once
}

func (c *plaintextConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.firstRead.Do(func() {
		if n > 0 && buffer[0] == tlsHandshakeRecord {
			c.onTLS()
		}
	})
	return n, err
}
