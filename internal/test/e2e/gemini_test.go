package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Gemini CLI takes any key until it calls a model, and by then has asked docker for
// its container. A script in docker's place keeps that line.
func TestGeminiIsRebuiltAsItStartsItself(t *testing.T) {
	t.Parallel()
	alice := agents(t)
	alice.must(`mkdir -p ~/.gemini ~/.config/gcloud ~/data ~/more
		printf '#!/bin/sh\ncase $1 in run) echo "$@" >~/line;; images) echo here;; *) [ -z "$NO_DAEMON" ];; esac\n' >~/.local/bin/docker; chmod +x ~/.local/bin/docker
		echo '{"tools": {"sandbox": {"enabled": true, "command": "docker", "allowedPaths": ["/home/alice/data"], "networkAccess": false}},
		  "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}, "privacy": {"usageStatisticsEnabled": false}}' >~/.gemini/settings.json`)
	const with = "PATH=~/.local/bin:$PATH GEMINI_API_KEY=" + fakeSecret + " SANDBOX_MOUNTS=/home/alice/more:/m:rw SANDBOX_FLAGS='--cap-add NET_RAW' "
	settings := func(line string) (all []string) {
		for _, m := range regexp.MustCompile(`--(volume|network|cap-add|add-host|workdir|env)[ =]'?([^\s']+)`).FindAllStringSubmatch(line, -1) {
			name, _, _ := strings.Cut(m[2], "=")
			// The probe's folder is ours, and the copy of the settings and the container's name are theirs.
			if !strings.Contains(name, "sandgauge") && !strings.HasSuffix(name, "/.gemini:rw") && name != "SANDBOX" {
				all = append(all, m[1]+" "+name)
			}
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	theirs, ours := settings(alice.must(with+"gemini -p hello >&2; cat ~/line")), settings(alice.must(with+"NO_DAEMON=1 sandgauge audit gemini --dry-run"))
	if !slices.Equal(theirs, ours) || !slices.Contains(ours, "volume /home/alice/more:/m:rw") {
		t.Errorf("Gemini CLI gives\n%q\nand sandgauge\n%q", theirs, ours)
	}
}
