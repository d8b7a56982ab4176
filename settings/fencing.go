package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
)

// Method is how a driver proves that a node can no longer write to a volume.
type Method string

// The methods.
const (
	// Detach is for drivers whose detach revokes access.
	Detach Method = "detach"
	// NetworkFence is for drivers that csi-addons can fence.
	NetworkFence Method = "network-fence"
	// NodeOff accepts only a machine that is known to be off.
	NodeOff Method = "node-off"
	// None accepts two writers.
	None Method = "none"
)

var methods = []Method{Detach, NetworkFence, NodeOff, None}

const otherDrivers = "*"

// FencingEntry gives a driver, in lower case, its method.
type FencingEntry struct {
	Driver string
	Method Method
}

func (e FencingEntry) String() string { return e.Driver + "=" + string(e.Method) }

// Fencing holds the administrator's entries.
type Fencing []FencingEntry

// Named returns the method of the entry that names a driver, or "".
func (f Fencing) Named(driver string) Method {
	if i := slices.IndexFunc(f, func(e FencingEntry) bool { return strings.EqualFold(e.Driver, driver) }); i >= 0 {
		return f[i].Method
	}
	return ""
}

// Others returns the method of the entry for all other drivers, or "".
func (f Fencing) Others() Method { return f.Named(otherDrivers) }

// ParseMethod reads a method as people type it.
func ParseMethod(text string) (Method, error) {
	word := strings.ToLower(types.Unquote(text))
	method, err := choose(word, methods)
	if err == nil {
		return method, nil
	}
	// Never suggest none as the nearest choice: following that hint would allow two writers.
	if meant, found := types.Nearest(word, methods); meant == None || !found {
		err = fmt.Errorf("%s is not a fencing method", quote(word))
	}
	return "", err
}

const driverPattern = `[*]|[a-z0-9][-a-z0-9_.]*`

const classAdvice = "to give one StorageClass its method, annotate it with " + types.FencingAnnotation

var (
	wholeDriver   = regexp.MustCompile(`^(` + driverPattern + `)$`)
	fencingSyntax = list(
		"a comma-separated list of driver=method, where * names all other drivers and the method is "+oneOf(methods)+"; "+classAdvice,
		`(`+driverPattern+`)`+paddingPattern+`[=:]`+paddingPattern+`(`+choicePattern(methods)+`)`,
		parseFencingEntry, storeFencing)
)

func parseFencingEntry(entry string) (FencingEntry, error) {
	at := strings.IndexAny(entry, "=:")
	if at < 0 {
		return FencingEntry{}, fmt.Errorf("%s has no method", quote(entry))
	}
	driver := strings.ToLower(types.Unquote(entry[:at]))
	if strings.Contains(driver, "/") {
		return FencingEntry{}, fmt.Errorf("%s has a slash, which no driver's name has", quote(driver))
	}
	if !wholeDriver.MatchString(driver) {
		return FencingEntry{}, fmt.Errorf("%s does not begin with a driver's name", quote(entry))
	}
	word := strings.ToLower(types.Unquote(entry[at+1:]))
	if strings.EqualFold(word, methodPlaceholder) {
		// The nearest choice would be a guess, and here a wrong one can corrupt a volume.
		return FencingEntry{}, fmt.Errorf("for %s, replace %s by %s", quote(driver), methodPlaceholder, methodAdvice)
	}
	method, err := ParseMethod(word)
	if err != nil {
		return FencingEntry{}, fmt.Errorf("for %s, %w", quote(driver), err)
	}
	return FencingEntry{Driver: driver, Method: method}, nil
}

func storeFencing(s *Settings, sorted []FencingEntry) error {
	for i := 1; i < len(sorted); i++ {
		if a, b := sorted[i-1], sorted[i]; a.Driver == b.Driver {
			return fmt.Errorf("%s is given both %s and %s", quote(a.Driver), a.Method, b.Method)
		}
	}
	s.Fencing = sorted
	return nil
}
