package cluster

import (
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// LeaderLease is that of a controller's leader election.
type LeaderLease struct {
	Namespace, Name, Holder string
	Duration                time.Duration
}

// Takeover is the longest that another replica needs to lead. A Lease does not say how often that one tries, which is as a rule
// every third of the duration or less, with some jitter.
func (l LeaderLease) Takeover() time.Duration { return (l.Duration * 7 / 5).Round(time.Second) }

// IsHolder compares a leader's identity with the pod's host name, which on the host's network is the node's, in full or not.
// An attacher's identity has a dash for each dot, and that of most operators ends in a random suffix.
func (p *Pod) IsHolder(identity string) bool {
	host, _, _ := strings.Cut(identity, "_")
	host, name, node := sanitize(host), sanitize(p.Name), sanitize(p.Node)
	cutToFit := len(host) == validation.DNS1123LabelMaxLength && strings.HasPrefix(name, host)
	isNode := strings.HasPrefix(node+"-", host+"-") || strings.HasPrefix(host, node+"-")
	return host == name || cutToFit || (p.HostNetwork && isNode)
}

// AttacherLease names the leader Lease of a driver's external-attacher.
func AttacherLease(driver string) string { return "external-attacher-leader-" + sanitize(driver) }

// AttacherFinalizer is the one that the external-attacher sets for a driver.
func AttacherFinalizer(driver string) string { return "external-attacher/" + sanitize(driver) }

var notInName = regexp.MustCompile(`[^a-zA-Z0-9-]`)

// sanitize spells a name as the attacher does.
func sanitize(text string) string {
	name := notInName.ReplaceAllString(text, "-")
	if strings.HasSuffix(name, "-") {
		name += "X"
	}
	return name
}
