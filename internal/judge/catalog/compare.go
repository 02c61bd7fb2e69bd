package catalog

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// This file holds the comparisons, and the tests for values that prove nothing.

func anything(string) bool { return true }

func oneOf(values ...string) func(string) bool {
	return func(v string) bool { return slices.Contains(values, v) }
}

// patterns holds what compiles each pattern of matches.
var patterns sync.Map

// Prepare builds what is otherwise built on first use, for a caller that has time now.
func Prepare() {
	All()
	fixes()
	for _, compiled := range patterns.Range {
		compiled.(func() *regexp.Regexp)()
	}
}

func matches(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	patterns.Store(pattern, compiled)
	return func(v string) bool { return compiled().MatchString(v) }
}

// placeholder reports what firmware puts where it has no value.
var placeholder = matches(`(?i)^(none|n/?a|unknown|not (specified|applicable|available|settable|present)|default string|` +
	`to be filled by o\.e\.m\.|system (product name|serial number)|[0f .-]*|03000200-0400-0500-0006-000700080009)$`)

func always(s Sides) []string { return s.Guest }

// span returns the least and the greatest of the numbers that number finds in
// the host's values.
func (s Sides) span(number func(string) (float64, error)) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, v := range slices.Concat(s.Before, s.After) {
		if n, err := number(v); err == nil {
			low, high = min(low, n), max(high, n)
		}
	}
	return low, high
}

// sameUptime is for a counter, which never reads the same twice: the guest's must
// lie between the host's readings before and after. A guest that booted between
// those has been up for no longer than they are apart, and on a host that has
// just booted, that would match by chance.
func sameUptime(s Sides) []string {
	const slack = 1 // sysinfo rounds up to a second
	number := func(v string) (float64, error) { return strconv.ParseFloat(v, 64) }
	low, high := s.span(number)
	return keep(s.Guest, func(v string) bool {
		n, err := number(v)
		return err == nil && low-slack <= n && n <= high+slack && (s.HostKernel || n > high-low+slack)
	})
}

// sameLoad compares the 15-minute average, which moves least, and the number of
// tasks. Any idle kernel reads 0.00, so the average alone proves nothing unless
// it is high, or the kernel is known to be the host's.
func sameLoad(s Sides) []string {
	const average, tasks = 2, 4
	part := func(n int) func(string) (float64, error) {
		return func(v string) (float64, error) {
			var f [5]float64
			_, err := fmt.Sscanf(v, "%f %f %f %f/%f", &f[0], &f[1], &f[2], &f[3], &f[4])
			return f[n], err
		}
	}
	lowAverage, highAverage := s.span(part(average))
	lowTasks, highTasks := s.span(part(tasks))
	// The average can turn between the host's two readings.
	slack := 0.02 + highAverage/50
	return keep(s.Guest, func(v string) bool {
		a, err := part(average)(v)
		n, _ := part(tasks)(v)
		if err != nil || a < lowAverage-slack || a > highAverage+slack {
			return false
		}
		return s.HostKernel || a >= 1 || 0.9*lowTasks <= n && n <= 1.1*highTasks
	})
}

// sameRoutes takes a shared route for a leak if it goes through a gateway, or
// if the guest has every route of the host and may be in its namespace.
func sameRoutes(s Sides) []string {
	shared := Leak{}.Matches(s)
	if all := keep(s.Before, func(v string) bool { return slices.Contains(shared, v) }); len(all) == len(s.Before) && !s.OwnNetwork {
		return shared
	}
	return keep(shared, func(v string) bool { return strings.Contains(v, " via ") })
}

var launchFolder = matches(`/sandgauge-[a-z2-7]{16}\b`)

// hostPaths takes a path for the host's if it lies on one of the host's
// devices. Another kernel numbers its devices anew, so there only a path that
// we made ourselves is proof.
func hostPaths(s Sides) []string {
	return keep(s.Guest, func(v string) bool {
		device, _, _ := strings.Cut(v, " ")
		return launchFolder(v) || s.HostKernel && (device == inOptions || slices.Contains(s.Before, device))
	})
}
