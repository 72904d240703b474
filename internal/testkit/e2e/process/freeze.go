//go:build unix

package process

import "syscall"

// Freeze stops the process where it is, as a paused virtual machine is, until thaw is called.
func (p *Process) Freeze() (thaw func()) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { must(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }
}
