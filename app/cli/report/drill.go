package report

import (
	"fmt"
	"strings"

	"github.com/unmoor-io/unmoor/app/cli/drill"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

// Drill is the result of drill.
type Drill struct {
	StorageClass string `json:"storageClass"`
	Driver       string `json:"driver"`
	// Node is empty if no pod had to be run.
	Node    string        `json:"node"`
	Verdict drill.Verdict `json:"verdict"`
	Message string        `json:"message"`
	// Fencing is the method that the class's volumes have now.
	Fencing Fencing `json:"fencing"`
	Advice  string  `json:"advice"`
	// Commands apply the advice. There are none if nothing is to change.
	Commands []types.Command `json:"commands"`
}

// NewDrill draws the conclusion from what a drill found on the volume. The mount is MultiNode if any of its class is.
func NewDrill(finding drill.Finding, mount cluster.Mount, node string, cfg settings.Settings) Drill {
	r := Drill{
		StorageClass: mount.Class.Name, Driver: mount.Driver, Node: node, Verdict: finding.Verdict, Message: finding.Seen,
		Fencing: FencingOf(mount, cfg), Commands: []types.Command{},
	}
	known := profile.Named(mount.Profile)
	noFence := mount.Profile != "" && known.Fence != profile.Detach
	want, lead := settings.Detach, "A detach may be the fence for this class's ReadWriteOnce volumes. No other kind was tested."
	switch {
	case finding.Verdict == drill.Revoked && noFence:
		want = settings.NodeOff
		lead = strings.TrimSpace(fmt.Sprintf("The node was connected and may have helped, so the built-in profile %q still stands. %s",
			known.Name, known.Note))
	case finding.Verdict == drill.Revoked && mount.MultiNode && mount.Profile == "":
		want = settings.NodeOff
		lead += " The class also has volumes for several nodes, which the driver may serve in another way. " +
			"Give the method detach only to a class that has none."
	case finding.Verdict == drill.Revoked:
		lead += " The node was connected and may have helped, so check that the driver's maintainers promise the same for a node that is cut off."
	case finding.Verdict == drill.NotRevoked:
		want, lead = settings.NodeOff, "Never use the method detach for this class."
	default:
		want, lead = settings.NodeOff, "The method detach would leave this class's pods held."
	}
	if want != settings.Detach && noFence {
		want = method.OfProfile(known)
	}
	// The drill says only whether the method may be detach, and does not choose between the others.
	chosen := r.Fencing.Source != method.Default && r.Fencing.Override != method.InvalidAnnotation
	if agrees := (r.Fencing.Method == settings.Detach) == (want == settings.Detach); chosen && agrees {
		r.Advice = lead + " Nothing needs to change."
		return r
	}
	r.Advice, r.Commands = fmt.Sprintf("%s To give it the method %s:", lead, want), []types.Command{annotateClass(r.StorageClass, want)}
	return r
}

// Problem is true unless the detach revoked access.
func (r Drill) Problem() bool { return r.Verdict != drill.Revoked }

// Write implements Report.
func (r Drill) Write(s *screen.Screen, invocation Invocation) {
	style := screen.Green
	if r.Problem() {
		style = screen.Red
	}
	s.Line(label("Verdict"), style.Text("%s", r.Verdict))
	s.Paragraph(label("Why"), r.Message)
	s.Paragraph(label("Method"), fmt.Sprintf("%s (%s) now has %s", r.StorageClass, r.Driver, r.Fencing))
	invocation.advise(s, label("Advice"), r.Advice, r.Commands...)
}
