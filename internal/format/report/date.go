package report

import (
	"fmt"
	"time"
)

// Date is a day in UTC, written YYYY-MM-DD. The zero Date is "not known".
// Dates can be compared with ==.
type Date struct{ midnight time.Time }

// DateOf returns the UTC day that holds t.
func DateOf(t time.Time) Date {
	y, m, d := t.UTC().Date()
	return Date{time.Date(y, m, d, 0, 0, 0, 0, time.UTC)}
}

// ParseDate reads YYYY-MM-DD.
func ParseDate(s string) (Date, error) {
	t, err := time.Parse(time.DateOnly, s)
	if err != nil {
		return Date{}, fmt.Errorf("%q is not a date of the form YYYY-MM-DD", s)
	}
	return DateOf(t), nil
}

// Time returns the start of the day.
func (d Date) Time() time.Time { return d.midnight }

// IsZero reports whether the date is not known.
func (d Date) IsZero() bool { return d.midnight.IsZero() }

// After reports whether d is later than other.
func (d Date) After(other Date) bool { return d.midnight.After(other.midnight) }

// DaysSince returns the days from earlier to d, negative if d comes first.
func (d Date) DaysSince(earlier Date) int {
	const day = 24 * 60 * 60
	return int((d.midnight.Unix() - earlier.midnight.Unix()) / day)
}

func (d Date) String() string { return d.midnight.Format(time.DateOnly) }

// MarshalText implements encoding.TextMarshaler.
func (d Date) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Date) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDate(string(text))
	return err
}

// Equal reports whether d and other are the same day.
func (d Date) Equal(other Date) bool { return d == other }
