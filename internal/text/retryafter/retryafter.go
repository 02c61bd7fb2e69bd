// Package retryafter reads HTTP's Retry-After header.
package retryafter

import (
	"errors"
	"strconv"
	"time"
)

// Parse returns the wait that a header asks for, in either form of RFC 9110,
// section 10.2.3, and whether it asks for one.
func Parse(value string, now time.Time) (time.Duration, bool) {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	for _, layout := range []string{"Mon, 02 Jan 2006 15:04:05 GMT", time.RFC850, time.ANSIC} {
		if at, err := time.Parse(layout, value); err == nil {
			return max(at.Sub(now), 0), true
		}
	}
	return 0, false
}
