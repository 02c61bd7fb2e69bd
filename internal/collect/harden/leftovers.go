package harden

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
)

// allowForLeftovers corrects a search for what the first runs, as root, left in
// another user's folder. Those files are root's: the folder's owner cannot write
// them, and root needs no capability to. It does need one to make them anew.
func (j *job) allowForLeftovers(s *search) {
	user := slices.IndexFunc(s.rejected, func(r rejection) bool { return r.Kind == tighten.User })
	share := slices.IndexFunc(j.method.Shares, func(share tighten.Share) bool {
		st, err := os.Stat(share.Source)
		if err != nil || !share.Writable || s.accepted.Has(tighten.Unmount, share.Path) || s.accepted.Has(tighten.ReadOnly, share.Path) {
			return false
		}
		owner, ok := st.Sys().(*syscall.Stat_t)
		return ok && owner.Uid != 0 && st.IsDir() && st.Mode().Perm()&0o002 == 0
	})
	if user < 0 || share < 0 {
		return
	}
	at := j.method.Shares[share].Path
	ours, _, _ := strings.Cut(s.rejected[user].why, saidMark)
	s.rejected[user].why = ours + ". If its runs as root left files in " + at + ", remove them, have the workload remove what it makes, and try again"
	if i := slices.IndexFunc(s.accepted, func(c tighten.Change) bool { return c.Kind == tighten.CapDrop && c.Name == "DAC_OVERRIDE" }); i >= 0 {
		s.rejected = append(s.rejected, rejection{Change: s.accepted[i], why: "root needs it to make a file in " + at + ", which is another user's"})
		s.accepted = slices.Delete(s.accepted, i, i+1)
	}
}
