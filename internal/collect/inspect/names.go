package inspect

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Names returns the names that the user's docker and podman have for running
// containers, by id. They are for a reader's comfort, so a tool that is absent,
// refuses or is slow gives none.
func Names(ctx context.Context, ids []string) map[string]string {
	const limit = 5 * time.Second
	names := map[string]string{}
	wanted := func(id string) bool { return len(id) == fullID && names[id] == "" }
	for _, tool := range []string{"docker", "podman"} {
		if !slices.ContainsFunc(ids, wanted) {
			break
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		cmd := exec.CommandContext(ctx, tool, "ps", "--no-trunc", "--format", "{{.ID}} {{.Names}}")
		cmd.WaitDelay = time.Second
		out, _ := cmd.Output()
		cancel()
		for line := range strings.Lines(string(out)) {
			id, list, _ := strings.Cut(strings.TrimSpace(line), " ")
			// A linked container also has a name under each that links to it.
			for name := range strings.SplitSeq(list, ",") {
				if wanted(id) && !strings.Contains(name, "/") {
					names[id] = name
				}
			}
		}
	}
	return names
}
