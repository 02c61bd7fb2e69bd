package version

import (
	"fmt"
	"slices"
	"strings"
)

// Range is a run of versions. A zero end is no bound.
type Range struct {
	Low, High Version
	// AboveLow leaves Low out, and BelowHigh leaves High out.
	AboveLow, BelowHigh bool
}

// Only returns the range that holds v alone.
func Only(v Version) Range { return Range{Low: v, High: v} }

// cutBound splits off the first bound of a range: its sign, if any, and its version.
func cutBound(text string) (sign, name, rest string) {
	const blanks, prefix = " \t\n\f\r", "release "
	text = strings.TrimLeft(text, blanks+",")
	for _, s := range []string{"<=", ">=", "==", "<", ">", "="} {
		if after, found := strings.CutPrefix(text, s); found {
			sign, text = s, strings.TrimLeft(after, blanks)
			break
		}
	}
	if len(text) > len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
		text = text[len(prefix):]
	}
	end := strings.IndexAny(text, blanks+",<>=")
	if end < 0 {
		return sign, text, ""
	}
	return sign, text[:end], strings.TrimLeft(text[end:], blanks+",")
}

// ParseRange reads bounds that must all hold, such as ">= 21.0, < 51.2". A bare
// version is that version alone, and "*" is every version.
func ParseRange(text string) (Range, error) {
	var r Range
	rest := strings.TrimSpace(text)
	if rest == "*" {
		return r, nil
	}
	for first := true; first || rest != ""; first = false {
		var sign, name string
		if sign, name, rest = cutBound(rest); name == "" {
			return Range{}, fmt.Errorf("%q is not a range such as \">=1.3.0, <1.3.3\"", clip(text))
		}
		v, err := Parse(name)
		if err != nil {
			return Range{}, err
		}
		low, high := !strings.HasPrefix(sign, "<"), !strings.HasPrefix(sign, ">")
		if low && !r.Low.IsZero() || high && !r.High.IsZero() {
			return Range{}, fmt.Errorf("%q bounds one side twice; give each branch its own range", clip(text))
		}
		if low {
			r.Low, r.AboveLow = v, sign == ">"
		}
		if high {
			r.High, r.BelowHigh = v, sign == "<"
		}
	}
	if r.Empty() {
		return Range{}, fmt.Errorf("%q holds no version", clip(text))
	}
	return r, nil
}

// endsBefore reports whether all of r lies below the start of other.
func (r Range) endsBefore(other Range) bool {
	if r.High.IsZero() || other.Low.IsZero() {
		return false
	}
	c := r.High.Compare(other.Low)
	return c < 0 || c == 0 && (r.BelowHigh || other.AboveLow)
}

// Empty reports whether the range ends before it starts.
func (r Range) Empty() bool { return r.endsBefore(r) }

// Overlaps reports whether some version is in both ranges.
func (r Range) Overlaps(other Range) bool { return !r.endsBefore(other) && !other.endsBefore(r) }

// Covers reports whether every version of other is in r.
func (r Range) Covers(other Range) bool {
	if !r.Low.IsZero() {
		if c := r.Low.Compare(other.Low); c > 0 || c == 0 && r.AboveLow && !other.AboveLow {
			return false
		}
	}
	if r.High.IsZero() {
		return true
	}
	c := r.High.Compare(other.High)
	return !other.High.IsZero() && (c > 0 || c == 0 && (!r.BelowHigh || other.BelowHigh))
}

func (r Range) String() string {
	if !r.Low.IsZero() && r.Low.Equal(r.High) {
		return "=" + r.Low.text
	}
	var bounds []string
	add := func(op string, strict bool, v Version) {
		if !strict {
			op += "="
		}
		if !v.IsZero() {
			bounds = append(bounds, op+v.text)
		}
	}
	add(">", r.AboveLow, r.Low)
	add("<", r.BelowHigh, r.High)
	if len(bounds) == 0 {
		return "*"
	}
	return strings.Join(bounds, ", ")
}

// MarshalText implements encoding.TextMarshaler.
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Range) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRange(string(text))
	return err
}

// Ranges is a set of versions: those in any of its ranges.
type Ranges []Range

// Has reports whether v is in the set.
func (rs Ranges) Has(v Version) bool { return rs.Covers(Only(v)) }

// Covers reports whether one of the ranges holds all of r.
func (rs Ranges) Covers(r Range) bool {
	return slices.ContainsFunc(rs, func(own Range) bool { return own.Covers(r) })
}

// Overlaps reports whether the set holds some version of r.
func (rs Ranges) Overlaps(r Range) bool { return slices.ContainsFunc(rs, r.Overlaps) }

// Without returns the set less what the fixes repair: each fixed release and
// the rest of its branch, and all that follows the last fix in a range that has
// no end. Ranges that others cover are dropped.
func (rs Ranges) Without(fixes []Version) Ranges {
	fixes = slices.SortedFunc(slices.Values(fixes), Version.Compare)
	var cut Ranges
	for _, r := range rs {
		for i, fix := range fixes {
			if !r.Covers(Only(fix)) {
				continue
			}
			cut = append(cut, Range{Low: r.Low, AboveLow: r.AboveLow, High: fix, BelowHigh: true})
			r.Low, r.AboveLow = fix.nextSeries(), false
			if last := fixes[len(fixes)-1]; r.High.IsZero() && (i == len(fixes)-1 || r.Low.Compare(last) > 0) {
				r.High = fix
			}
		}
		cut = append(cut, r)
	}
	cut = slices.DeleteFunc(cut, Range.Empty)
	slices.SortStableFunc(cut, func(a, b Range) int { return a.Low.Compare(b.Low) })
	var out Ranges
	for _, r := range cut {
		if !out.Covers(r) {
			out = append(slices.DeleteFunc(out, r.Covers), r)
		}
	}
	return out
}

func (rs Ranges) String() string {
	texts := make([]string, len(rs))
	for i, r := range rs {
		texts[i] = r.String()
	}
	return strings.Join(texts, "; ")
}
