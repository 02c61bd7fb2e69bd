package report

import (
	"slices"
	"strings"
)

// ID names a check, as FAMILY/NAME. Package catalog has a constant for each, so
// that a slip of the finger does not compile.
type ID string

// Family is the first part of an ID.
type Family string

// Family returns the part before the slash.
func (id ID) Family() Family {
	family, _, _ := strings.Cut(string(id), "/")
	return Family(family)
}

// Name returns the part after the slash.
func (id ID) Name() string {
	_, name, _ := strings.Cut(string(id), "/")
	return name
}

// In reports whether the check is of one of the families.
func (id ID) In(families ...Family) bool { return slices.Contains(families, id.Family()) }

// ID returns the id of a member whose name comes from data.
func (f Family) ID(name string) ID { return ID(string(f) + "/" + name) }

// Every returns the pattern that stands for all members.
func (f Family) Every() ID { return f.ID("*") }
