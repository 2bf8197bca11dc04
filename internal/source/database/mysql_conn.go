package database

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// tlsRetryInterval limits failed handshakes, which count toward the max_connect_errors that blocks our whole host.
const tlsRetryInterval = time.Minute

func (d *mysqlDialect) newConnectFunc() (connectFunc, error) {
	mode, err := d.sslMode()
	if err != nil {
		return nil, err
	}
	addresses, err := d.parseAddresses()
	if err != nil {
		return nil, err
	}
	password, err := d.readPassword()
	if err != nil {
		return nil, err
	}
	var configs []*mysql.Config
	for _, a := range addresses {
		cfg := mysql.NewConfig()
		cfg.User = d.Username
		cfg.Passwd = password
		cfg.DBName = d.Database
		cfg.InterpolateParams = true
		cfg.Logger = &mysql.NopLogger{}
		cfg.ConnectionAttributes = "program_name:" + applicationName
		// Without autocommit a SELECT starts a transaction, which keeps its metadata lock, and under SERIALIZABLE locks rows.
		cfg.Params = map[string]string{"autocommit": "1"}
		cfg.Timeout = d.Timeout / time.Duration(len(addresses))
		cfg.Net = "tcp"
		cfg.Addr = a.String()
		if a.socket != "" {
			cfg.Net = "unix"
		} else if mode != "disable" {
			cfg.AllowFallbackToPlaintext = mode == "prefer"
			cfg.TLS, err = d.newTLSConfig(mode, a.host)
			if err != nil {
				return nil, err
			}
		}
		configs = append(configs, cfg)
	}
	return func(ctx context.Context) (conn driver.Conn, err error) {
		for _, cfg := range configs {
			conn, err = d.connectWithFallback(ctx, cfg)
			if !isDialError(err) {
				break
			}
		}
		return conn, err
	}, nil
}

// connectWithFallback connects without TLS if that is only preferred and its handshake fails.
func (d *mysqlDialect) connectWithFallback(ctx context.Context, cfg *mysql.Config) (driver.Conn, error) {
	if !cfg.AllowFallbackToPlaintext || time.Now().After(d.tlsRetryAfter) {
		conn, err := connectMySQL(ctx, cfg)
		if err == nil || !cfg.AllowFallbackToPlaintext || isServerError(err) || isDialError(err) || ctx.Err() != nil {
			return conn, err
		}
	}
	cfg = cfg.Clone()
	cfg.TLS = nil
	conn, err := connectMySQL(ctx, cfg)
	if (err == nil || isServerError(err)) && time.Now().After(d.tlsRetryAfter) {
		d.tlsRetryAfter = time.Now().Add(tlsRetryInterval)
	}
	return conn, err
}

func connectMySQL(ctx context.Context, cfg *mysql.Config) (driver.Conn, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return connector.Connect(ctx)
}

func isServerError(err error) bool {
	_, ok := errors.AsType[*mysql.MySQLError](err)
	return ok
}

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// listCipherSuites adds AES with RSA key exchange to Go's defaults. PDO accepts it, and older
// servers offer nothing else that Go implements. Go still prefers ECDHE.
func listCipherSuites() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	for _, suite := range tls.InsecureCipherSuites() {
		if strings.HasPrefix(suite.Name, "TLS_RSA_WITH_AES_") && !strings.HasSuffix(suite.Name, "_CBC_SHA256") {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}

// newTLSConfig gives the modes the meaning that they have in pgx.
func (d *mysqlDialect) newTLSConfig(mode, host string) (*tls.Config, error) {
	caFile := d.getTrustedCAFile()
	// Anyone can get a certificate from one of the system's CAs, so with those only the host name proves anything.
	verifiesHost := mode == "verify-full" || mode == "verify-ca" && caFile == ""
	cfg := &tls.Config{ServerName: host, InsecureSkipVerify: !verifiesHost, CipherSuites: listCipherSuites()} //nolint:gosec // as the mode asks
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("CA file: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate", caFile)
		}
	}
	if caFile != "" && (mode == "verify-ca" || mode == "require") {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			opts := x509.VerifyOptions{Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				opts.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(opts)
			return err
		}
	}
	if d.CertFile != "" || d.KeyFile != "" {
		cert, err := tls.LoadX509KeyPair(d.CertFile, d.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		cfg.Certificates = []tls.Certificate{cert}
	}
	return cfg, nil
}
