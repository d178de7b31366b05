package sharedserver

import (
	"fmt"
	"strings"
	"time"
)

// ParseDuration reads sharedserver's durations: whole numbers of h, m and s, in
// any order and case, with any white space. The total must be above zero.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	// Go's own grammar is wider by signs, fractions and smaller units.
	d, err := time.ParseDuration(compact)
	if err != nil || d <= 0 || strings.Trim(compact, "0123456789hms") != "" || strings.Contains(compact, "ms") {
		return 0, fmt.Errorf(`expected a duration in whole hours, minutes or seconds, such as "30s" or "1h30m", found %q`, text)
	}
	return d, nil
}
