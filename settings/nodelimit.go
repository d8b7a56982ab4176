package settings

import (
	"fmt"
	"regexp"
	"strconv"
)

// NodeLimit is a number of nodes, or a percentage of all of them.
type NodeLimit struct {
	Amount  int
	Percent bool
}

// Of returns how many nodes may be down in a cluster of this size. One always may.
func (l NodeLimit) Of(nodes int) int {
	if l.Percent {
		return max(1, nodes*l.Amount/100)
	}
	return max(1, l.Amount)
}

func (l NodeLimit) String() string {
	if l.Percent {
		return strconv.Itoa(l.Amount) + "%"
	}
	return strconv.Itoa(l.Amount)
}

const nodeLimitPattern = `[0-9]{1,9}|0*(100|[0-9]{1,2}) *%`

var (
	wholeNodeLimit  = regexp.MustCompile(`^([0-9]{1,9}) *(%?)$`)
	nodeLimitSyntax = single("a count such as 2, or a percentage such as 49%", nodeLimitPattern,
		func(s *Settings) *NodeLimit { return &s.MaxDownNodes }, parseNodeLimit, NodeLimit.String)
)

func parseNodeLimit(word string) (NodeLimit, error) {
	parts := wholeNodeLimit.FindStringSubmatch(word)
	if parts == nil {
		return NodeLimit{}, fmt.Errorf("%s is neither a whole count nor a whole percentage", quote(word))
	}
	amount, _ := strconv.Atoi(parts[1]) // Nine digits always fit.
	limit := NodeLimit{Amount: amount, Percent: parts[2] != ""}
	if limit.Percent && amount > 100 {
		return NodeLimit{}, fmt.Errorf("%s is more than all nodes; the nearest is \"100%%\"", quote(word))
	}
	return limit, nil
}
