package harden

import (
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host/trace"
)

// searchAmong searches n candidates for a job that fails as told, and counts its runs.
func searchAmong(n int, fails func(tried []int) bool) (rejected []int, runs int, err error) {
	var candidates tighten.Changes
	for i := range n {
		candidates = append(candidates, tighten.Change{Name: strconv.Itoa(i), Amount: int64(i)})
	}
	s := &search{try: func(changes tighten.Changes) (string, error) {
		var tried []int
		for _, c := range changes {
			tried = append(tried, int(c.Amount))
		}
		if runs++; fails(tried) {
			return "it fails", nil
		}
		return "", nil
	}}
	err = s.divide(candidates, false)
	for _, r := range s.rejected {
		rejected = append(rejected, int(r.Amount))
	}
	if err == nil && len(s.accepted)+len(rejected) != n {
		err = errors.New("a candidate is lost")
	}
	return rejected, runs, err
}

func needing(needed []int) func([]int) bool {
	return func(tried []int) bool {
		return slices.ContainsFunc(tried, func(i int) bool { return slices.Contains(needed, i) })
	}
}

func TestSearchKeepsExactlyWhatIsNeeded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		n := 1 + random.IntN(100)
		needed := random.Perm(n)[:random.IntN(min(n, 5)+1)]
		slices.Sort(needed)
		rejected, runs, err := searchAmong(n, needing(needed))
		if most := 1 + len(needed)*(2*bits.Len(uint(n-1))+1); err != nil || !slices.Equal(rejected, needed) || runs > most {
			t.Fatalf("of %d it needs %v: kept %v in %d runs of at most %d: %v", n, needed, rejected, runs, most, err)
		}
	}
}

func TestSearchKeepsOneOfTwoThatStandInForEachOther(t *testing.T) {
	rejected, _, err := searchAmong(16, func(tried []int) bool { return slices.Contains(tried, 3) && slices.Contains(tried, 12) })
	if err != nil || !slices.Equal(rejected, []int{12}) {
		t.Error(rejected, err)
	}
}

func TestAChanceFailureIsBlamedOnNoCandidate(t *testing.T) {
	for _, n := range []int{1, 2, 9} {
		failures := 1
		if rejected, _, err := searchAmong(n, func([]int) bool { failures--; return failures >= 0 }); !errors.Is(err, ErrFlaky) {
			t.Errorf("of %d it kept %v: %v", n, rejected, err)
		}
	}
}

func TestOnlyALimitOnMemoryIsBlamedForAKill(t *testing.T) {
	for kind, blamed := range map[string]bool{tighten.NoNetwork: false, tighten.Memory: true} {
		s := &search{try: func(tighten.Changes) (string, error) {
			return "the workload fails: signal: killed" + saying("half"), nil
		}}
		if err := s.divide(tighten.Changes{{Kind: kind}}, false); err != nil || len(s.rejected) != 1 || s.rejected[0].untried == blamed {
			t.Errorf("%s: %+v, %v", kind, s.rejected, err)
		}
	}
}

func TestWhichRefusalsAreNew(t *testing.T) {
	run := func(failures map[trace.Failure]uint64) refusals {
		return refusalsOf(trace.Activity{Failures: failures})
	}
	of := func(name string, errno unix.Errno, n uint64) refusals {
		return run(map[trace.Failure]uint64{{Name: name, Errno: errno}: n})
	}
	steady := []refusals{of("openat", unix.EACCES, 2), of("openat", unix.EACCES, 2)}
	varied := []refusals{of("openat", unix.EACCES, 2), of("openat", unix.EACCES, 4)}
	for name, c := range map[string]struct {
		now   refusals
		usual []refusals
		isNew bool
	}{
		"as before":               {of("openat", unix.EACCES, 2), steady, false},
		"in other words":          {of("openat", unix.EROFS, 2), steady, false},
		"once more":               {of("openat", unix.EACCES, 3), steady, true},
		"within the usual spread": {of("openat", unix.EACCES, 6), varied, false},
		"beyond it":               {of("openat", unix.EACCES, 7), varied, true},
		"another call":            {of("chown", unix.EPERM, 1), steady, true},
		"a missing file":          {of("newfstatat", unix.ENOENT, 9), steady, false},
		"a missing socket":        {of("connect", unix.ENOENT, 1), steady, true},
		"nothing to read yet":     {of("read", unix.EAGAIN, 9), steady, false},
		"too many tasks":          {of("vfork", unix.EAGAIN, 1), steady, true},
	} {
		if got := newRefusals(c.now, c.usual); (got != nil) != c.isNew {
			t.Errorf("%s: %v", name, got)
		}
	}
}

// BenchmarkLaunches gives the launches of a whole Learn, at their worst over the
// places that one needed candidate can have.
func BenchmarkLaunches(b *testing.B) {
	const audits = 2
	for _, n := range []int{8, 64, 512} {
		b.Run(fmt.Sprint(n, "-candidates"), func(b *testing.B) {
			var none, one int
			for b.Loop() {
				_, none, _ = searchAmong(n, needing(nil))
				for i := range n {
					_, runs, _ := searchAmong(n, needing([]int{i}))
					one = max(one, runs)
				}
			}
			total := audits + surveyRuns + none + proofRuns
			b.ReportMetric(float64(total), "launches")
			b.ReportMetric(float64(one-none), "more/need")
			if total > 12 || one-none > 2*bits.Len(uint(n-1))+1 {
				b.Errorf("%d launches, and %d more for a need", total, one-none)
			}
		})
	}
}
