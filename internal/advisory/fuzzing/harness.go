package fuzzing

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A signature is a line by which a harness is known.
type signature struct {
	kind       string
	extensions []string
	pattern    *regexp.Regexp
}

var signatures = sync.OnceValue(func() []signature {
	golang, rust, c := []string{".go"}, []string{".rs"}, []string{".c", ".cc", ".cpp", ".cxx"}
	return []signature{
		{"Go", golang, regexp.MustCompile(`^func Fuzz\w*\(\w+ \*testing\.F\)`)},
		{"go-fuzz", golang, regexp.MustCompile(`^func Fuzz\w*\(\w+ \[\](byte|uint8)\) \(?(\w+ )?int\b`)},
		{"cargo-fuzz", rust, regexp.MustCompile(`^\s*(libfuzzer_sys::)?fuzz_target!`)},
		{"honggfuzz", rust, regexp.MustCompile(`\bhonggfuzz::fuzz\b|extern crate honggfuzz\b`)},
		{"AFL", rust, regexp.MustCompile(`\bafl::fuzz(_nohook)?\b|extern crate afl\b`)},
		// A definition, and not a declaration or a call, which end in a semicolon.
		{"libFuzzer", c, regexp.MustCompile(`^(\s*extern "C"\s+)?(\s*int\s+)?LLVMFuzzerTestOneInput\s*\([^;{]*(\{.*)?$`)},
		{"honggfuzz", c, regexp.MustCompile(`^\s*HF_ITER\s*\(`)},
		{"AFL", c, regexp.MustCompile(`\b__AFL_LOOP\s*\(`)},
	}
})

func source(file string) bool {
	return slices.ContainsFunc(signatures(), func(s signature) bool { return slices.Contains(s.extensions, path.Ext(file)) })
}

// harness returns the evidence that a source file is a harness, if it is one.
func harness(file string, content []byte) (Evidence, bool) {
	if !slices.ContainsFunc([]string{"uzz", "HF_ITER", "__AFL_", "crate afl"}, func(hint string) bool { return bytes.Contains(content, []byte(hint)) }) {
		return Evidence{}, false
	}
	found := Evidence{File: file}
	var kinds []string
	for n, line := range code(string(content), path.Ext(file) == ".go") {
		for _, s := range signatures() {
			if slices.Contains(s.extensions, path.Ext(file)) && !slices.Contains(kinds, s.kind) && s.pattern.MatchString(line) {
				if kinds = append(kinds, s.kind); found.Line == 0 {
					found.Line = n + 1
				}
			}
		}
	}
	found.What = strings.Join(kinds, ", ")
	return found, len(kinds) > 0
}

// code returns the lines of a source file, with comments and Go's raw strings
// blanked: documentation and test fixtures are full of harnesses.
func code(text string, rawStrings bool) []string {
	out := []byte(text)
	blank := func(from int, end string) int {
		length := strings.Index(text[from+1:], end)
		if length < 0 {
			length = len(text) - from - 1
		}
		stop := min(from+1+length+len(end), len(text))
		for i := from; i < stop; i++ {
			if out[i] != '\n' {
				out[i] = ' '
			}
		}
		return stop - 1
	}
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, "//"):
			i = blank(i, "\n")
		case strings.HasPrefix(rest, "/*"):
			i = blank(i, "*/")
		case strings.HasPrefix(rest, "'`'") || strings.HasPrefix(rest, `'"'`):
			i += 2
		case rest[0] == '`' && rawStrings:
			i = blank(i, "`")
		case rest[0] == '"': // stepped over, since it may hold "/*"
			for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return strings.Split(string(out), "\n")
}
