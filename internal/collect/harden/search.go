package harden

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
)

// search finds which candidates a job can bear together. It tries them all at
// once, and halves a set that fails, so each that the job cannot bear costs
// launches in proportion to the logarithm of their number.
type search struct {
	// try returns why the job does not run with the changes, or "" if it does.
	try func(tighten.Changes) (why string, err error)

	accepted tighten.Changes
	rejected []rejection
}

// rejection is a change that is not made.
type rejection struct {
	tighten.Change
	why     string
	untried bool
}

// divide adds what it can of the candidates to those accepted. If failed is set,
// they are known to fail together.
func (s *search) divide(candidates tighten.Changes, failed bool) error {
	if len(candidates) == 0 {
		return nil
	}
	with := slices.Concat(s.accepted, candidates)
	if !failed {
		why, err := s.try(with)
		if err != nil {
			return err
		}
		if why == "" {
			s.accepted = with
			return nil
		}
	}
	if len(candidates) == 1 {
		// One failure may be chance, and would cost the user a setting.
		why, err := s.try(with)
		if err == nil && why == "" {
			err = fmt.Errorf("%w: it failed once, and then ran with the same settings", ErrFlaky)
		}
		r := rejection{Change: candidates[0], why: why}
		if wasKilled(why) && !with.Has(tighten.Memory, "") { // of all the changes, only that limit kills
			r.why, r.untried = "Something else killed the trial.", true
		}
		s.rejected = append(s.rejected, r)
		return err
	}
	half, before := len(candidates)/2, len(s.rejected)
	if err := s.divide(candidates[:half], false); err != nil {
		return err
	}
	return s.divide(candidates[half:], len(s.rejected) == before)
}
