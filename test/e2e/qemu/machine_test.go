//go:build e2e && linux

package qemu_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/repo"
)

const (
	// stepTimeout allows for a boot without KVM on a busy machine.
	stepTimeout = 4 * time.Minute
	// QEMU reports these steps, and the guest the others.
	reset     = "reset by the watchdog"
	ranOut    = "the watchdog has run out, and done nothing"
	restarted = "restarted by the guest"
)

// machine is a running guest, with no network and no disk.
type machine struct {
	t     *testing.T
	steps chan step
}

type step struct {
	text string
	at   time.Time
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func buildInitramfs(t *testing.T, kernel string, withAgent bool) string {
	t.Helper()
	root, archive := t.TempDir(), filepath.Join(t.TempDir(), "initramfs")
	must(t, os.CopyFS(root, os.DirFS(kernel)))
	build := exec.Command("go", "build", "-o", filepath.Join(root, "init"), "./guest")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	run(t, build)
	if withAgent {
		// The guest has no C library.
		t.Setenv("CGO_ENABLED", "0")
		t.Setenv("GOARCH", "amd64")
		_, err := repo.Build(t.Context(), root)
		must(t, err)
	}
	pack := exec.Command("sh", "-c", `ls | cpio --create --format newc >"$0"`, archive)
	pack.Dir = root
	run(t, pack)
	return archive
}

func boot(t *testing.T, scenario string) *machine {
	t.Helper()
	return bootWith(t, scenario, "reset")
}

// bootWith takes what the watchdog does when it runs out: reset or none.
func bootWith(t *testing.T, scenario, action string) *machine {
	t.Helper()
	withAgent, memory := strings.HasPrefix(scenario, "agent"), "256"
	if withAgent {
		memory = "768"
	}
	kernel := os.Getenv("UNMOOR_E2E_KERNEL")
	if kernel == "" {
		t.Fatal("UNMOOR_E2E_KERNEL is not set: run make e2e-watchdog")
	}
	console, consoleEnd, err := os.Pipe()
	must(t, err)
	defer consoleEnd.Close()
	qemu := exec.Command("qemu-system-x86_64",
		"-nodefaults", "-nic", "none", "-display", "none", "-accel", "tcg", "-smp", "2", "-m", memory,
		"-device", "i6300esb", "-watchdog-action", action, "-no-reboot",
		"-qmp", "stdio", "-serial", "file:/dev/fd/3",
		"-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", buildInitramfs(t, kernel, withAgent),
		"-append", "console=ttyS0 loglevel=1 -- "+scenario)
	qemu.ExtraFiles, qemu.Stderr = []*os.File{consoleEnd}, os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	commands, err := qemu.StdinPipe()
	must(t, err)
	events, err := qemu.StdoutPipe()
	must(t, err)
	if err := qemu.Start(); err != nil {
		t.Fatalf("%v: run scripts/e2e-prerequisites.sh qemu", err)
	}

	m := &machine{t: t, steps: make(chan step, 16)}
	var readers sync.WaitGroup
	readers.Go(func() { m.readConsole(console) })
	readers.Go(func() { m.readEvents(events) })
	go func() {
		readers.Wait()
		close(m.steps)
	}()
	t.Cleanup(func() {
		_ = qemu.Process.Kill()
		for range m.steps {
		}
		_ = qemu.Wait()
		console.Close()
	})
	// QEMU sends no events before this.
	_, err = io.WriteString(commands, `{"execute": "qmp_capabilities"}`+"\n")
	must(t, err)
	return m
}

func (m *machine) readConsole(console io.Reader) {
	for lines := bufio.NewScanner(console); lines.Scan(); {
		m.t.Log(lines.Text())
		_, text, _ := strings.Cut(lines.Text(), "guest: ")
		if text == "passed" || text == "deadline" || text == "failure on record" || strings.HasPrefix(text, "failed") {
			m.steps <- step{text, time.Now()}
		}
	}
}

func (m *machine) readEvents(events io.Reader) {
	for decoder := json.NewDecoder(events); ; {
		var message struct {
			Event string
			Data  struct{ Action, Reason string }
		}
		if decoder.Decode(&message) != nil {
			return
		}
		switch {
		case message.Event == "WATCHDOG" && message.Data.Action == "none":
			m.steps <- step{ranOut, time.Now()}
		case message.Event == "WATCHDOG":
			m.steps <- step{reset, time.Now()}
		case message.Event == "SHUTDOWN" && message.Data.Reason == "guest-reset":
			m.steps <- step{restarted, time.Now()}
		}
	}
}

// expect fails the test unless the next step is the given one.
func (m *machine) expect(want string) time.Time {
	m.t.Helper()
	select {
	case got, running := <-m.steps:
		if !running {
			m.t.Fatalf("QEMU ended before %q", want)
		}
		if got.text != want {
			m.t.Fatalf("got %q, want %q", got.text, want)
		}
		return got.at
	case <-time.After(stepTimeout):
		m.t.Fatalf("no %q in %s", want, stepTimeout)
		return time.Time{}
	}
}
