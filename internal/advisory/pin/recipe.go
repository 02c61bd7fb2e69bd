package pin

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/engine/version"
)

// Recipe says where a product pins its engine.
type Recipe struct {
	Product, Engine string
	// Caveat says what the repository cannot show.
	Caveat string
	// marker is a file and a text in it by which the product's tree is known.
	marker [2]string
	// rules holds each way in which the product has pinned it, the latest first.
	rules []rule
}

type rule struct {
	// files holds patterns, the most authoritative first.
	files []string
	// match finds the pin. Its groups, joined by spaces, are the pinned value.
	match *regexp.Regexp
	// literal is text that every match holds, which spares most files the regexp.
	literal []byte
	// upstream returns the engine's own version for a value, or why there is none.
	upstream func(value string) (version, why string)
}

func newRule(expression string, upstream func(string) (string, string), files ...string) (rule, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return rule{}, err
	}
	match, err := regexp.Compile("(?m)" + expression)
	return rule{files, match, []byte(longestLiteral(parsed)), upstream}, err
}

func longestLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return string(re.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			if s := longestLiteral(sub); len(s) > len(longest) {
				longest = s
			}
		}
	}
	return longest
}

// rank returns the place of the first pattern that matches path, or -1. As in
// .gitignore, a pattern with no slash matches in any folder.
func (r *rule) rank(path string) int {
	if gitrepo.Vendored(path) || strings.HasSuffix(path, "_test.go") {
		return slices.Index(r.files, path)
	}
	return slices.IndexFunc(r.files, func(pattern string) bool {
		if !strings.Contains(pattern, "/") {
			return doublestar.MatchUnvalidated(pattern, path[strings.LastIndexByte(path, '/')+1:])
		}
		return doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "/"), path)
	})
}

// find returns the first pin in a file that is not in a comment, and its line.
func (r *rule) find(content []byte) (value string, line int) {
	if !bytes.Contains(content, r.literal) {
		return "", 0
	}
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	for _, at := range r.match.FindAllSubmatchIndex(content, 100) {
		var parts []string
		start := at[0]
		for group := range slices.Chunk(at[min(2, len(at)-2):], 2) { // the whole match, if it has no groups
			if group[0] < group[1] {
				parts, start = append(parts, string(content[group[0]:group[1]])), group[0]
			}
		}
		opening := bytes.TrimSpace(content[bytes.LastIndexByte(content[:start], '\n')+1 : start])
		if len(parts) > 0 && !bytes.HasPrefix(opening, []byte("#")) && !bytes.HasPrefix(opening, []byte("//")) {
			return strings.TrimSpace(strings.Join(parts, " ")), 1 + bytes.Count(content[:start], []byte("\n"))
		}
	}
	return "", 0
}

// Custom returns the recipe of a user's own product. With fork set, the pinned
// numbers are not upstream's.
func Custom(product, engine string, files []string, expression string, fork bool) (Recipe, error) {
	for i, pattern := range files {
		if files[i] = strings.TrimPrefix(pattern, "./"); !doublestar.ValidatePattern(pattern) {
			return Recipe{}, fmt.Errorf("%q is not a file pattern", pattern)
		}
	}
	upstream := anyVersion
	if fork {
		upstream = never(forkNumbers)
	}
	r, err := newRule(expression, upstream, files...)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return Recipe{}, fmt.Errorf("%q is not a regular expression: %s", expression, bad.Code)
	}
	return Recipe{Product: product, Engine: engine, rules: []rule{r}}, err
}

const forkNumbers = "The numbers are a fork's own, and cannot be compared with upstream's."

func never(why string) func(string) (string, string) {
	return func(string) (string, string) { return "", why }
}

// anyVersion takes the value as a version, or else the first one inside it, as
// in a download address.
func anyVersion(value string) (string, string) {
	if b, err := version.ParseBuild(value); err == nil {
		if b.Package == nil {
			value, _, _ = strings.Cut(value, "_") // the vendor's build suffix
		}
		return value, ""
	}
	inside := regexp.MustCompile(`(?:^|[^\w.])((?:v|release-)?\d+(?:\.\d+){1,2}(?:-(?:rc|alpha|beta)\.?\d+|-dev)?)(?:$|[^\d.]|\.\D)`)
	if m := inside.FindStringSubmatch(value); m != nil {
		return m[1], ""
	}
	return "", "The pin names no version, so what it ships changes with upstream's branch."
}

// Recipes returns the recipes of the paper's products.
func Recipes() []Recipe {
	must := func(r rule, err error) rule {
		if err != nil {
			panic(err) // the expressions below are constants
		}
		return r
	}
	return []Recipe{{
		Product: "arrakis", Engine: "cloud-hypervisor",
		rules: []rule{must(newRule(`https://[^\s"']*cloud-hypervisor/releases/download/[^\s"']+`, anyVersion, "install-images.py"))},
	}, {
		Product: "e2b", Engine: "firecracker", marker: [2]string{"packages/shared/go.mod", "e2b-dev/infra"},
		Caveat: "This is the default. DEFAULT_FIRECRACKER_VERSION or a feature flag can override it at run time.",
		rules:  []rule{must(newRule(`^\s*(?:const\s+|var\s+)?DefaultFirecrackerVersion(?:\s+string)?\s*=\s*("[^"]*"|[\w.]+)[ \t]*(?://.*)?$`, anyVersion, "*.go"))},
	}, {
		Product: "microsandbox", Engine: "libkrun",
		Caveat: "It ships a fork of libkrun, whose own changes were not judged.",
		rules: []rule{
			must(newRule(`^(msb_krun)\s*=\s*(?:"([^"]+)"|\{.*?\bversion\s*=\s*"([^"]+)"|\{.*?\bgit\s*=\s*"([^"]+)"(?:.*?(?:branch|rev|tag)\s*=\s*"([^"]+)")?)`,
				never(forkNumbers), "/Cargo.toml", "crates/runtime/Cargo.toml", "Cargo.toml")),
			must(newRule(`clone_repo "(\$LIBKRUN_REPO)" "libkrun"(?:.*\s(?:-b|--branch) "?([^\s"]+))?`, anyVersion, "build_libkrun.sh")),
		},
	}, {
		Product: "daytona", Engine: "runc", marker: [2]string{"README.md", "daytonaio/daytona"},
		rules: []rule{must(newRule(`^FROM\s+(?:--\S+\s+)?(docker:\S+)`,
			never("The tag names Docker, not runc. Audit a running runner to learn its runc."), "apps/runner/Dockerfile"))},
	}}
}
