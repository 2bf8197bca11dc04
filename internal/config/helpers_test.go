package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"
	"github.com/stretchr/testify/require"
)

// setup is what a user gives us. In args and files, DIR stands for the directory of the files.
type setup struct {
	args        []string
	environment map[string]string
	files       map[string]string
}

func withDotenv(text string, args ...string) setup {
	return setup{args: append(args, "--laravel.env-file=DIR/.env"), files: map[string]string{".env": text}}
}

func withYAML(text string, args ...string) setup {
	return setup{args: append(args, "--config.file=DIR/config.yml"), files: map[string]string{"config.yml": text}}
}

func withFlags(args ...string) setup { return setup{args: args, files: map[string]string{}} }

func (s setup) withEnvironment(pairs ...string) setup {
	s.environment = map[string]string{}
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		s.environment[name] = text
	}
	return s
}

func (s setup) withFile(name, text string) setup {
	s.files[name] = text
	return s
}

func (s setup) lookup(name string) (string, bool) {
	text, set := s.environment[name]
	return text, set
}

func (s setup) loadIn(t testing.TB, dir string) (*Config, error) {
	return s.parseFlags(t, dir).Load(s.lookup)
}

// parseFlags also writes the files into dir.
func (s setup) parseFlags(t testing.TB, dir string) *Flags {
	for name, text := range s.files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	app := kingpin.New("test", "")
	flags := AddFlags(app.Command("serve", ""))
	args := []string{"serve"}
	for _, arg := range s.args {
		args = append(args, strings.ReplaceAll(arg, "DIR", dir))
	}
	_, err := app.Parse(args)
	require.NoError(t, err)
	return flags
}

func (s setup) load(t testing.TB) *Config {
	t.Helper()
	cfg, err := s.loadIn(t, t.TempDir())
	require.NoError(t, err)
	return cfg
}

func (s setup) only(t testing.TB) Connection {
	t.Helper()
	required := s.loadRequired(t)
	require.Len(t, required, 1)
	return required[0]
}

// loadRequired returns the connections that are not optional.
func (s setup) loadRequired(t testing.TB) []Connection {
	t.Helper()
	return slices.DeleteFunc(s.load(t).Connections, func(c Connection) bool { return c.Optional })
}

// described is what --config.check prints of the connections that are not optional.
func (s setup) described(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	cfg, err := s.loadIn(t, dir)
	require.NoError(t, err)
	cfg.Connections = slices.DeleteFunc(cfg.Connections, func(c Connection) bool { return c.Optional })
	return strings.ReplaceAll(cfg.String(), dir, "DIR")
}

// refusal is the whole error, without the files' directory.
func (s setup) refusal(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	_, err := s.loadIn(t, dir)
	require.Error(t, err)
	return strings.ReplaceAll(err.Error(), dir+"/", "")
}
