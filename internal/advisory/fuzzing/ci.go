package fuzzing

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// maxDepth is how many scripts deep a CI job is followed.
const maxDepth = 3

var ciOrder = []upstream.CI{upstream.CINone, upstream.CIBuilds, upstream.CISmoke, upstream.CIRuns, upstream.CIScheduled}

var ciPatterns = sync.OnceValue(func() (p struct{ runs, smoke, builds, prose, schedule, word, makes, image *regexp.Regexp }) {
	p.runs = regexp.MustCompile(`\bcargo(\s+\+\S+)?[\s-]+(fuzz run|hfuzz run|afl fuzz)\b|\bgo test\b.*\s--?(test\.)?fuzz[= ]|\bafl-fuzz\s+-|` +
		`\bhonggfuzz\s+-|\bgo-fuzz\s+-|\s-max_total_time=|/run_fuzzers@|helper\.py run_fuzzer`)
	p.smoke = regexp.MustCompile(`(?i)syzkaller\S*smoke|syzkaller.*smoke-test`)
	p.builds = regexp.MustCompile(`\bcargo(\s+\+\S+)?[\s-]+(fuzz (build|check)|hfuzz build|afl build)\b|\bgo-fuzz-build\b|\bgo (build|test|vet)\b.*\bgofuzz\b|` +
		`-fsanitize=\S*fuzzer|\bhfuzz-(clang|gcc|cc)|\bafl-(clang|gcc|cc)|/build_fuzzers@|helper\.py build_fuzzers`)
	// What a job is called, prints or installs is not what it does.
	p.prose = regexp.MustCompile(`^(-\s+)?(name|label|description):|^(-\s+)?(run:\s*)?@?(echo|printf)\b[^;&|]*$|` +
		`\b(install|get|add)\s[^;&|]*$|\s--?(help|version)\s*$`)
	p.schedule = regexp.MustCompile(`^(-\s+)?["']?cron["']?:|CI_PIPELINE_SOURCE\s*==\s*["']schedule`)
	p.word = regexp.MustCompile(`[\w./-]+`)
	p.makes = regexp.MustCompile(`(\bmake|\$\(MAKE\))\s+([^;&|]*)`)
	p.image = regexp.MustCompile(`\b(docker|podman)( buildx)? build\s`)
	return p
})

// ciEntry reports whether a CI service starts from this file.
func ciEntry(file string) bool {
	yaml := path.Ext(file) == ".yml" || path.Ext(file) == ".yaml"
	return yaml && path.Dir(file) == ".github/workflows" || strings.HasPrefix(file, ".buildkite/") && path.Ext(file) != ".md" ||
		slices.Contains([]string{".gitlab-ci.yml", ".circleci/config.yml", ".cirrus.yml", ".travis.yml", "azure-pipelines.yml", "Jenkinsfile"}, file)
}

// step is a file that CI runs, or one target of a makefile.
type step struct{ file, target string }

// job is one CI entry file and all that it calls.
type job struct {
	does     upstream.CI
	evidence Evidence
	schedule Evidence
	seen     map[step]bool
}

func (s *scan) readCI(ctx context.Context) error {
	var entries, wanted []string
	for _, file := range s.paths {
		if ciEntry(file) {
			entries = append(entries, file)
		}
		if ciEntry(file) || runnable(file) {
			wanted = append(wanted, file)
		}
	}
	s.scripts = map[string]string{}
	if err := s.read(ctx, wanted, func(file string, content []byte) { s.scripts[file] = string(content) }); err != nil {
		return err
	}
	s.CI = upstream.CINone
	for _, entry := range entries {
		j := &job{does: upstream.CINone, seen: map[step]bool{}}
		s.follow(j, step{file: entry}, nil)
		evidence := []Evidence{j.evidence}
		if j.does == upstream.CIRuns && j.schedule.File != "" {
			j.does, evidence = upstream.CIScheduled, append(evidence, j.schedule)
		}
		more := slices.Index(ciOrder, j.does) - slices.Index(ciOrder, s.CI)
		if plainer := j.evidence.From == "" && len(s.CIEvidence) > 0 && s.CIEvidence[0].From != ""; more > 0 || more == 0 && plainer {
			s.CI, s.CIEvidence = j.does, evidence
		}
	}
	return nil
}

// runnable reports whether CI could be sent on to this file.
func runnable(file string) bool {
	base := path.Base(file)
	return slices.Contains([]string{".sh", ".bash", ".mk"}, path.Ext(file)) || base == "Makefile" ||
		strings.HasPrefix(base, "Dockerfile") || strings.HasPrefix(file, ".github/") && strings.HasPrefix(path.Ext(file), ".y") ||
		strings.Contains(file, "fuzz") && (path.Ext(file) == ".py" || path.Ext(file) == "" && !strings.Contains(file, "corpus") && !strings.Contains(file, "testdata"))
}

// follow reads one step. The trail holds the lines that led to it.
func (s *scan) follow(j *job, at step, trail []Evidence) {
	text, ok := s.scripts[at.file]
	if !ok || j.seen[at] || len(trail) > maxDepth {
		return
	}
	j.seen[at] = true
	p := ciPatterns()
	for n, line := range commands(text, at.target) {
		if line == "" {
			continue
		}
		here := Evidence{File: at.file, Line: n + 1, What: line}
		if len(trail) == 0 && j.schedule.File == "" && p.schedule.MatchString(line) {
			j.schedule = here
		}
		if does := deed(line); slices.Index(ciOrder, does) > slices.Index(ciOrder, j.does) {
			j.does, j.evidence = does, here
			if len(trail) > 0 {
				j.evidence.From = trail[0].Place()
			}
		}
		for _, next := range s.calls(at, line) {
			s.follow(j, next, append(slices.Clip(trail), here))
		}
	}
}

func deed(line string) upstream.CI {
	p := ciPatterns()
	if !strings.Contains(line, "uzz") && !strings.Contains(line, "afl") && !strings.Contains(line, "yzkaller") && !strings.Contains(line, "max_total_time") {
		return upstream.CINone
	}
	if at := p.prose.FindStringIndex(line); at != nil {
		if line = line[:at[0]]; strings.HasSuffix(line, "fuzz") {
			return upstream.CINone
		}
	}
	switch {
	case p.runs.MatchString(line):
		return upstream.CIRuns
	case p.smoke.MatchString(line):
		return upstream.CISmoke
	case p.builds.MatchString(line):
		return upstream.CIBuilds
	}
	return upstream.CINone
}

// commands returns a file's lines, with continued ones joined and comments
// blanked. Given a target, it keeps only that rule of a makefile, and words its
// prerequisites as a call of make.
func commands(text, target string) []string {
	lines := strings.Split(text, "\n")
	inRule := target == ""
	for i := 0; i < len(lines); i++ {
		first, line := i, strings.TrimRight(lines[i], "\r")
		for strings.HasSuffix(line, `\`) && i+1 < len(lines) {
			i++
			line, lines[i] = line[:len(line)-1]+strings.TrimRight(lines[i], "\r"), ""
		}
		line, _, _ = strings.Cut(line, " #")
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			line = ""
		}
		if target != "" && line != "" && line[0] != '\t' {
			targets, prerequisites, _ := strings.Cut(line, ":")
			inRule, line = slices.Contains(strings.Fields(targets), target), "make "+prerequisites
		}
		if lines[first] = ""; inRule {
			lines[first] = strings.Join(strings.Fields(line), " ")
		}
	}
	return lines
}

// calls returns the steps that a line hands over to: scripts, local actions,
// targets of the top makefile, and what goes into an image that it builds.
func (s *scan) calls(from step, line string) []step {
	p := ciPatterns()
	if !strings.ContainsAny(line, "/.") && !strings.Contains(strings.ToLower(line), "make") || p.prose.MatchString(line) && !strings.Contains(line, "&&") {
		return nil
	}
	var next []step
	for _, m := range p.makes.FindAllStringSubmatch(line, -1) {
		for _, target := range strings.Fields(m[2]) {
			if !strings.ContainsAny(target, "=$") && target[0] != '-' {
				next = append(next, step{"Makefile", target})
			}
		}
	}
	// A linter or a chmod names a script without running it.
	if strings.Contains(line, "shellcheck") || strings.Contains(line, "shfmt") || strings.Contains(line, "chmod") && !strings.Contains(line, "&&") {
		return next
	}
	image := p.image.MatchString(line)
	for _, word := range p.word.FindAllString(line, -1) {
		word = path.Clean(strings.TrimLeft(word, "/"))
		for _, file := range []string{word, path.Join(path.Dir(from.file), word), word + "/action.yml", word + "/action.yaml"} {
			if _, ok := s.scripts[file]; ok && path.Base(file) != "Makefile" {
				next = append(next, step{file: file})
			}
		}
		if image && word != "." {
			next = append(next, step{file: word + "/Dockerfile"})
		}
	}
	return next
}
