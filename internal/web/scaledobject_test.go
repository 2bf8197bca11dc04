package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// FuzzScaledObject checks that the manifest, read as Kubernetes and then our trigger parser would, names exactly the queue.
func FuzzScaledObject(f *testing.F) {
	for _, name := range []string{"default", "mail:queue:eu", "true", "007", "a\"\n  evil: 1 #", `back\slash`, "邮件 📬", "a\u2028b\x7f", "_", "{{.}}", "a,b"} {
		f.Add("shop_", name)
		f.Add(name, "default")
	}
	f.Add("", "default")
	f.Fuzz(func(t *testing.T, prefix, name string) {
		text, err := scaledObject(queue.ID{Connection: "redis", Prefix: prefix, Name: name}, ScalerEndpoint{})
		if err != nil {
			require.ErrorIs(t, err, errUnnameable)
			return
		}
		var manifest struct {
			Metadata struct{ Name string }
			Spec     struct {
				Triggers []struct{ Metadata map[string]any }
			}
		}
		require.NoError(t, yaml.Unmarshal([]byte(text), &manifest))
		assert.Regexp(t, `^[a-z]([a-z0-9-]{0,52}[a-z0-9])?$`, manifest.Metadata.Name)
		require.Len(t, manifest.Spec.Triggers, 1)

		metadata := map[string]string{}
		for key, value := range manifest.Spec.Triggers[0].Metadata {
			require.IsType(t, "", value, key)
			metadata[key] = value.(string)
		}
		got, err := pool.ParseTrigger(metadata, nil)
		require.NoError(t, err)
		want := pool.Default()
		want.Connection, want.Prefix, want.Pinned, want.Queues = "redis", prefix, true, []string{name}
		assert.Equal(t, want, got)
	})
}

func TestScaledObjectIsRefusedWhereItWouldMatchOtherQueues(t *testing.T) {
	for name, want := range map[string]error{"mail:eu": nil, "邮件": nil, "a,b": errUnnameable, "tenant.*": errUnnameable, "\ta": errUnnameable, "\xff": errUnnameable} {
		_, err := scaledObject(queue.ID{Connection: "redis", Name: name}, ScalerEndpoint{})
		assert.Equal(t, want, err, name)
	}
}

func TestScaledObjectHasTheAuthenticationThatTheScalerRequires(t *testing.T) {
	for scaler, expectedParameters := range map[ScalerEndpoint][]string{
		{}:          nil,
		{TLS: true}: {"caCert"},
		{TLS: true, RequiresClientCertificate: true}: {"caCert", "tlsClientCert", "tlsClientKey"},
	} {
		text, err := scaledObject(queue.ID{Connection: "redis", Name: "mail"}, scaler)
		require.NoError(t, err)
		var object, authentication struct {
			Metadata struct{ Name string }
			Spec     struct {
				Triggers []struct {
					AuthenticationRef struct{ Name string } `yaml:"authenticationRef"`
				}
				SecretTargetRef []struct{ Parameter string } `yaml:"secretTargetRef"`
			}
		}
		decoder := yaml.NewDecoder(strings.NewReader(text))
		require.NoError(t, decoder.Decode(&object))
		assert.Equal(t, scaler.TLS, decoder.Decode(&authentication) == nil)
		assert.Equal(t, authentication.Metadata.Name, object.Spec.Triggers[0].AuthenticationRef.Name)
		var parameters []string
		for _, reference := range authentication.Spec.SecretTargetRef {
			parameters = append(parameters, reference.Parameter)
		}
		assert.Equal(t, expectedParameters, parameters)
	}
}
