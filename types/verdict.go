package types

import (
	"fmt"
	"strings"

	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Verdict is the answer for one pod. The zero Verdict lets it go on.
type Verdict struct {
	Reason reason.Reason
	// Message gives the facts. It never contains a command.
	Message string
	// Remedy and Alternative say what would change the verdict. Either may be zero. The second's Text follows "Or".
	Remedy, Alternative Remedy
	// Awaits is what a decision branches on, since Reason is only a name for people. It is not stored.
	Awaits Awaited
}

// Awaited is what would end a verdict. Many checks can block a pod at once, so only the verdict that
// prevailed can tell which of them the pod waits for. It is zero where no decision needs to know.
type Awaited uint8

// What a verdict can await.
const (
	// PreflightAnswer is the API server's answer to the pod's preflight.
	PreflightAnswer Awaited = iota + 1
	// Eviction is the pod's turning Terminating.
	Eviction
	// NodeFenceStart is another pod's starting a fence of the whole node, which this one may not start.
	NodeFenceStart
	// OwnerRead is a read of an owner that could veto the pod, or opt it in.
	OwnerRead
)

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

// Until returns the verdict with what it awaits.
func (v Verdict) Until(awaited Awaited) Verdict {
	v.Awaits = awaited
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

// StoreIn writes the verdict into a pod's entry.
func (v Verdict) StoreIn(entry *v1alpha1.PodRecord) {
	entry.Reason, entry.Message, entry.Remedies = v.Reason, v.Text(), nil
	for _, remedy := range []Remedy{v.Remedy, v.Alternative} {
		if remedy != (Remedy{}) {
			entry.Remedies = append(entry.Remedies, v1alpha1.Remedy{Text: remedy.Text, Command: string(remedy.Command)})
		}
	}
}

// VerdictOf undoes StoreIn, but for what the verdict Awaits.
func VerdictOf(entry v1alpha1.PodRecord) Verdict {
	v := Verdict{Reason: entry.Reason}
	for _, remedy := range entry.Remedies {
		v = v.Suggest(Remedy{Text: remedy.Text, Command: ParseCommand(remedy.Command)})
	}
	v.Message = strings.TrimSpace(strings.TrimSuffix(entry.Message, v.Text()))
	return v
}
