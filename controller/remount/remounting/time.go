package remounting

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/types"
)

var (
	unixTime = regexp.MustCompile(`^@?(\d+)(?:[.,](\d{1,9}))?$`)
	// The zone is an offset, or a name of UTC. Other names are ambiguous, and count only after an offset.
	calendarTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?` +
		` ?(?:Z|UTC|GMT|([+-]\d\d):?(\d\d)?(?: [A-Z]+)?)?$`)
	// dateLayouts are what date prints with -u and with -R.
	dateLayouts = []string{"Mon Jan 2 15:04:05 UTC 2006", "Mon, 2 Jan 2006 15:04:05 -0700"}
)

// parseTime reads a time as people type it. One with no zone is in UTC.
func parseTime(text string) (time.Time, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(types.Unquote(text)), " "))
	if parts := unixTime.FindStringSubmatch(text); parts != nil {
		return parseUnix(parts[1], parts[2])
	}
	if parts := calendarTime.FindStringSubmatch(text); parts != nil {
		return parseCalendar(parts[1], parts[2], parts[3], parts[4], parts[5])
	}
	for _, layout := range dateLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC(), nil
		}
	}
	if text == "" {
		return time.Time{}, errors.New("it is empty")
	}
	return time.Time{}, errors.New("it is neither a date and time such as 2030-01-31T14:05:00Z, in UTC or with a numeric offset, " +
		"nor a Unix time")
}

// parseUnix tells the unit by the number of digits. Any other number is more likely a
// counter, or a date with no separators.
func parseUnix(whole, fraction string) (time.Time, error) {
	const secondDigits, nanoDigits = 10, 19
	if extra := len(whole) - secondDigits; extra < 0 || extra%3 != 0 || len(whole+fraction) > nanoDigits {
		return time.Time{}, fmt.Errorf("a Unix time has 10 digits, or 13, 16 or 19 in smaller units, and this has %d", len(whole))
	}
	digits := whole + fraction
	nanos, err := strconv.ParseUint(digits+strings.Repeat("0", nanoDigits-len(digits)), 10, 64)
	return time.Unix(int64(nanos/1e9), int64(nanos%1e9)).UTC(), err
}

func parseCalendar(date, clock, seconds, offsetHours, offsetMinutes string) (time.Time, error) {
	text := fmt.Sprintf("%sT%s%s%s:%s", date, clock, cmp.Or(seconds, ":00"), cmp.Or(offsetHours, "+00"), cmp.Or(offsetMinutes, "00"))
	at, err := time.Parse(time.RFC3339, text)
	if cause := new(time.ParseError); errors.As(err, &cause) && cause.Message != "" {
		return time.Time{}, errors.New(strings.TrimPrefix(cause.Message, ": "))
	}
	// A receipt could not hold such a time.
	if year := at.UTC().Year(); year < 0 || year > 9999 {
		return time.Time{}, errors.New("year out of range")
	}
	return at.UTC(), err
}
