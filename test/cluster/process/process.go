// Package process runs child processes that cannot outlive this program.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

const logTailLines = 15

// Process is a running child.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	guard   *guard
	kill    sync.Once
	done    chan struct{}
}

// Start runs cmd with its output appended to logPath. The child has a process
// group of its own, so on Ctrl-C this program decides when it stops.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log

	// The guard leads the child's group and kills that, which unlike a stored
	// process ID can never come to mean somebody else.
	g, err := startGuard("kill -s KILL 0")
	if err != nil {
		return nil, err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, g.shell.Process.Pid

	p := &Process{cmd: cmd, logPath: logPath, guard: g, done: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		close(p.done)
		p.Kill()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Err reads the outcome from cmd.ProcessState.
		close(p.done)
	}()
	return p, nil
}

// PID returns the child's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal to the child.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Done is closed once the child has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the child and its descendants at once, and waits for the child. It
// may be called more than once.
func (p *Process) Kill() {
	// The guard dies with the group, so its exit status means nothing.
	p.kill.Do(func() { _ = p.guard.fire() })
	<-p.done
}

// Err is nil while the child runs. Afterwards it says how the child ended, with
// the end of its log.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s ended with %s; its log ends:\n%s", p.cmd.Path, p.cmd.ProcessState, p.LogTail())
	default:
		return nil
	}
}

// LogTail returns the last lines that the child wrote.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
