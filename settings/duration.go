package settings

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	auto = "auto"
	day  = 24 * time.Hour
	// maxDuration is far below where time.Duration overflows, so sums of settings are safe.
	maxDuration = 36500 * day

	numberPattern   = `[0-9]*[.]?[0-9]+`
	unitPattern     = `ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?`
	durationPattern = numberPattern + `|(` + numberPattern + ` *(` + unitPattern + `) *)+`
	durationExpects = "a duration such as 300, 45s, 5m or 1d"
)

// time.ParseDuration knows neither days, bare seconds, spaces nor unit names.
var (
	wholeDuration = regexp.MustCompile(`^(` + durationPattern + `)$`)
	durationTerm  = regexp.MustCompile(`(` + numberPattern + `) *([a-z]*)`)
)

func duration(field func(*Settings) *time.Duration) Syntax {
	return single(durationExpects, durationPattern, field, ParseDuration, FormatDuration)
}

// selfFencePattern holds whole seconds and minutes to the range, so that admission refuses the likely mistakes.
// Fractions, milliseconds and sums are left to the parser.
const selfFencePattern = `0*([5-9]|[1-9][0-9]|[1-5][0-9][0-9]|600) *(s|secs?|seconds?)?|0*([1-9]|10) *(m|mins?|minutes?)|` +
	`[0-9]*[.][0-9]+ *(` + unitPattern + `)?|[0-9]{4,} *(ms|milliseconds?)|(` + numberPattern + ` *(` + unitPattern + `) *){2,}`

func autoOrBetween(least, most time.Duration, pattern string, field func(*Settings) *time.Duration) Syntax {
	expects := fmt.Sprintf("a duration from %s to %s", FormatDuration(least), FormatDuration(most))
	return autoOr(expects, pattern, field, func(word string) (time.Duration, error) {
		d, err := ParseDuration(word)
		if nearest := min(max(d, least), most); err == nil && nearest != d {
			return 0, fmt.Errorf("%s is out of range; the nearest is %q", quote(word), FormatDuration(nearest))
		}
		return d, err
	})
}

func durationOrAuto(field func(*Settings) *time.Duration) Syntax {
	return autoOr(durationExpects, durationPattern, field, ParseDuration)
}

// autoOr stores auto as 0.
func autoOr(expects, pattern string, field func(*Settings) *time.Duration, parse func(word string) (time.Duration, error)) Syntax {
	return single(auto+", or "+expects, auto+"|"+pattern, field,
		func(word string) (time.Duration, error) {
			if word == auto {
				return 0, nil
			}
			return parse(word)
		},
		func(d time.Duration) string {
			if d == 0 {
				return auto
			}
			return FormatDuration(d)
		})
}

// ParseDuration reads a lower-case duration such as 300, 5m or 1 day.
func ParseDuration(word string) (time.Duration, error) {
	if strings.HasPrefix(word, "-") {
		return 0, fmt.Errorf("%s is negative; the nearest is \"0\"", quote(word))
	}
	if !wholeDuration.MatchString(word) {
		return 0, fmt.Errorf("%s is not a duration", quote(word))
	}
	var total float64
	for _, term := range durationTerm.FindAllStringSubmatch(word, -1) {
		// The pattern leaves only a range error, which yields +Inf and is refused below.
		amount, _ := strconv.ParseFloat(term[1], 64)
		total += amount * float64(unit(term[2]))
	}
	if total > float64(maxDuration) {
		return 0, fmt.Errorf("%s is too long; the nearest is %q", quote(word), FormatDuration(maxDuration))
	}
	d := time.Duration(total).Round(time.Millisecond)
	if d == 0 && total > 0 {
		// For some settings 0 means "no limit", the opposite of a very short time.
		return 0, fmt.Errorf("%s is too short; the nearest is \"1ms\"", quote(word))
	}
	return d, nil
}

func unit(name string) time.Duration {
	switch {
	case name == "ms" || strings.HasPrefix(name, "milli"):
		return time.Millisecond
	case name == "" || name[0] == 's':
		return time.Second
	case name[0] == 'm':
		return time.Minute
	case name[0] == 'h':
		return time.Hour
	case name[0] == 'd':
		return day
	default:
		return 7 * day
	}
}

// FormatDuration prints a duration in its canonical form, such as 1d12h or 1m30s.
func FormatDuration(d time.Duration) string {
	var text strings.Builder
	for _, name := range []string{"d", "h", "m", "s", "ms"} {
		if count := d / unit(name); count > 0 {
			fmt.Fprintf(&text, "%d%s", count, name)
			d %= unit(name)
		}
	}
	if text.Len() == 0 {
		return "0"
	}
	return text.String()
}
