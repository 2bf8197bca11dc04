package externalscaler

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// callOver makes one call on a new connection.
func callOver(t *testing.T, addr string, creds credentials.TransportCredentials) error {
	_, err := pb.NewExternalScalerClient(dial(t, addr, creds)).IsActive(t.Context(), newRef())
	return err
}

func trusting(pki *testenv.PKI, own ...tls.Certificate) credentials.TransportCredentials {
	return credentials.NewTLS(&tls.Config{RootCAs: pki.Pool, Certificates: own})
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	oldPKI, newPKI := testenv.NewPKI(t), testenv.NewPKI(t)
	served, renewed := oldPKI.Issue("scaler"), newPKI.Issue("scaler")
	addr, _ := serve(t, Options{Monitor: newMonitor(demand.Answer{}, nil), CertFile: served.CertFile, KeyFile: served.KeyFile})
	require.NoError(t, callOver(t, addr, trusting(oldPKI)))
	require.Error(t, callOver(t, addr, insecure.NewCredentials()))

	require.NoError(t, os.Rename(renewed.CertFile, served.CertFile))
	require.NoError(t, callOver(t, addr, trusting(oldPKI)), "half a renewal leaves the old pair in use")

	require.NoError(t, os.Rename(renewed.KeyFile, served.KeyFile))
	assert.NoError(t, callOver(t, addr, trusting(newPKI)))
	assert.Error(t, callOver(t, addr, trusting(oldPKI)))
}

func TestMutualTLSAdmitsOnlyTheClientCA(t *testing.T) {
	servers, clients := testenv.NewPKI(t), testenv.NewPKI(t)
	served := servers.Issue("scaler")
	addr, _ := serve(t, Options{
		Monitor: newMonitor(demand.Answer{}, nil), CertFile: served.CertFile, KeyFile: served.KeyFile, ClientCAFile: clients.CAFile,
	})
	assert.NoError(t, callOver(t, addr, trusting(servers, clients.Issue("keda").Certificate)))
	assert.Error(t, callOver(t, addr, trusting(servers, servers.Issue("keda").Certificate)))
	assert.Error(t, callOver(t, addr, trusting(servers)))
}

func TestBadTLSFilesFailAtOnce(t *testing.T) {
	pair := testenv.NewPKI(t).Issue("scaler")
	for want, opts := range map[string]Options{
		"give both a certificate file and a key file": {ClientCAFile: pair.CertFile},
		"loading missing.crt":                         {CertFile: "missing.crt", KeyFile: pair.KeyFile},
		"holds no PEM certificate":                    {CertFile: pair.CertFile, KeyFile: pair.KeyFile, ClientCAFile: pair.KeyFile},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		assert.ErrorContains(t, Serve(t.Context(), listener, opts), want)
	}
}

func TestTLSMismatchIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	pki, otherPKI := testenv.NewPKI(t), testenv.NewPKI(t)
	served := pki.Issue("scaler")
	serverTLS := Options{CertFile: served.CertFile, KeyFile: served.KeyFile}
	mutualTLS := Options{CertFile: served.CertFile, KeyFile: served.KeyFile, ClientCAFile: pki.CAFile}
	for name, c := range map[string]struct {
		server   Options
		client   credentials.TransportCredentials
		expected string
	}{
		"plaintext server":      {Options{}, trusting(pki), "the client uses TLS and the scaler does not"},
		"plaintext client":      {serverTLS, insecure.NewCredentials(), "the scaler requires TLS and the client does not use it"},
		"untrusted server":      {serverTLS, trusting(otherPKI), "check caCert"},
		"no client certificate": {mutualTLS, trusting(pki), "didn't provide a certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
			require.NoError(t, err)
			defer logFile.Close()
			c.server.Monitor = newMonitor(demand.Answer{}, nil)
			c.server.Metrics = NewMetrics()
			c.server.Logger = slog.New(slog.NewTextHandler(logFile, nil))
			addr, stop := serve(t, c.server)
			probe, err := net.Dial("tcp", addr)
			require.NoError(t, err)
			require.NoError(t, probe.Close())
			const attemptCount = 3
			for range attemptCount {
				require.Error(t, callOver(t, addr, c.client))
			}
			testenv.Until(t, "the failures to be counted", func() error {
				if count := testutil.ToFloat64(c.server.Metrics.handshakeFailures); count < attemptCount {
					return fmt.Errorf("counted %g", count)
				}
				return nil
			})
			stop()
			log, err := os.ReadFile(logFile.Name())
			require.NoError(t, err)
			assert.Contains(t, string(log), c.expected)
			assert.Equal(t, 1, strings.Count(string(log), "\n"), "repeats and TCP probes are not logged: %s", log)
		})
	}
}
