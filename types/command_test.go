package types_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/types"
)

func TestAShellReadsACommandAsItsWords(t *testing.T) {
	words := []string{
		"plain", "", "a b", "*", "*=detach,a=none", "$HOME", "`echo x`", "$(echo x)", "a;echo x", "it's", `\`, "~", "#", "{a,b}", "a\nb",
	}
	command := types.NewCommand(append([]string{"printf", `%s\0`}, words...)...)
	output, err := exec.Command("sh", "-c", string(command)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(output) != want {
		t.Errorf("%s printed %q (%v), want %q", command, output, err, want)
	}
}
