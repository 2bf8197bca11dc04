package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/stretchr/testify/require"
)

// User is a numeric identity for a child process. It needs no entry in /etc/passwd.
type User struct{ UID, GID uint32 }

// Nobody owns no file unless a test gives it one.
var Nobody = User{UID: 65534, GID: 65534}

// RequireRoot is RequireTools for a test that changes users.
func RequireRoot(t T) {
	t.Helper()
	if os.Geteuid() != 0 {
		reportMissing(t, "root, to start a process as another user")
	}
}

// Chown transfers paths to the user.
func (u User) Chown(t T, paths ...string) {
	t.Helper()
	RequireRoot(t)
	for _, path := range paths {
		require.NoError(t, os.Chown(path, int(u.UID), int(u.GID)))
	}
}

// SetCredential makes cmd run as the user, and returns it.
func (u User) SetCredential(t T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	RequireRoot(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: u.UID, Gid: u.GID}}
	return cmd
}

// ExporterCommand is the package's ExporterCommand, run as the user.
func (u User) ExporterCommand(t T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := u.SetCredential(t, ExporterCommand(t, env, args...))
	// The repository may be in a directory that the user cannot enter. A child
	// process makes the copy, since a file that we hold open for writing can fail with ETXTBSY.
	executable := filepath.Join(cmd.Dir, filepath.Base(cmd.Path))
	Run(t, exec.Command("install", "-m", "0755", cmd.Path, executable))
	cmd.Path = executable
	u.Chown(t, cmd.Dir)
	return cmd
}
