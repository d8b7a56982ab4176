package types

import (
	"fmt"
	"strings"

	"github.com/unmoor-io/unmoor/types/reason"
)

// Verdict is the answer for one pod. The zero Verdict lets it go on.
type Verdict struct {
	Reason reason.Reason
	// Message gives the facts. It never contains a command.
	Message string
	// Remedy and Alternative say what would change the verdict. Either may be zero. The second's Text follows "Or".
	Remedy, Alternative Remedy
}

// Remedy is something that an administrator can do.
type Remedy struct {
	// Text leads up to the Command, or stands alone if there is none.
	Text    string
	Command Command
}

// NewVerdict formats the message.
func NewVerdict(r reason.Reason, format string, args ...any) Verdict {
	return Verdict{Reason: r, Message: fmt.Sprintf(format, args...)}
}

// Suggest returns the verdict with that remedy, which is its alternative if it has one already.
func (v Verdict) Suggest(remedy Remedy) Verdict {
	if v.Remedy == (Remedy{}) {
		v.Remedy = remedy
	} else {
		v.Alternative = remedy
	}
	return v
}

// Blocks reports whether the verdict stands in the way.
func (v Verdict) Blocks() bool { return v.Reason != "" }

// Text is the whole verdict as one line, for a record, an Event or a log.
func (v Verdict) Text() string {
	text := v.Remedy.after(v.Message)
	if v.Alternative != (Remedy{}) {
		text = v.Alternative.after(text + ". Or")
	}
	return text
}

func (r Remedy) after(text string) string {
	return strings.TrimSpace(strings.TrimSpace(text+" "+r.Text) + " " + string(r.Command))
}

// Worse returns the verdict that an administrator needs more: a hold before a mere wait.
func Worse(a, b Verdict) Verdict {
	onlyBHolds := a.Reason.Outcome() != reason.Held && b.Reason.Outcome() == reason.Held
	if !a.Blocks() || onlyBHolds {
		return b
	}
	return a
}
