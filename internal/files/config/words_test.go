package config

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func launchOf(t *testing.T, value string) ([]string, error) {
	t.Helper()
	c, err := Parse("s.yaml", []byte("targets:\n  other: {launch: x}\n  a:\n    launch: "+strings.ReplaceAll(value, "\n", "\n      ")), twoDrivers)
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	if _, _, err := c.Target("other"); err != nil {
		t.Errorf("%s stops another target: %v", value, err)
	}
	target, _, err := c.Target("a")
	return target.Launch, err
}

func plantEnvironment(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/a b")
	t.Setenv("FLAGS", "--rm -i")
	t.Setenv("EMPTY", "")
	if err := os.WriteFile("gpu0", nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestLinesGiveTheWordsThatBashGives(t *testing.T) {
	plantEnvironment(t)
	for _, line := range []string{
		`bwrap --bind-try "$HOME" /h --ro-bind {} /p /p`, `x ~ ~/.ssh:/k '~' \~ a~`, `x $FLAGS "$FLAGS" $EMPTY "$EMPTY" '$HOME' \$HOME`,
		`x -v "${PWD}:/w" ${UNSET:-none} My\ Folder a#b '#'`, `x gpu* 'gpu*' none* /etc/{a,b} -v {}:/probe`,
		"docker run --rm \\\n--privileged \\\nalpine sh", "docker run \\\n  --privileged \\\n  alpine",
	} {
		out, err := exec.Command("bash", "-c", `printf '%s\0' `+line).Output()
		if err != nil {
			t.Fatal(err)
		}
		want := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
		for _, style := range []string{">-\n", "|\n", ">\n"} {
			if got, err := launchOf(t, style+line); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s%s: got %q, %v; want %q", style, line, got, err, want)
			}
		}
	}
}

func TestListsScriptsAndComments(t *testing.T) {
	plantEnvironment(t)
	literal := []string{"x", "~/a", "$HOME", `\$HOME`, "${A", "5$", `a\b "c"`}
	var escaped []string
	for _, word := range literal {
		escaped = append(escaped, Literal(word))
	}
	list, _ := json.Marshal(escaped)
	for value, want := range map[string][]string{
		`[x, ~, $HOME, "${FLAGS}", "~/k:/k", "${UNSET:-a}", "*"]`: {"x", "/home/a b", "/home/a b", "--rm -i", "/home/a b/k:/k", "a", "*"},
		string(list):                        literal,
		`[sh, -ec, 'a=1; x $a', $FLAGS]`:    {"sh", "-ec", "a=1; x $a", "--rm -i"},
		`sudo bash -c "x $0 $(id -u)" {} ~`: {"sudo", "bash", "-c", "x $0 $(id -u)", "{}", "/home/a b"},
		"|\nx -a # why\n-b":                 {"x", "-a", "-b"},
		"x \\\n-a":                          {"x", "-a"},
	} {
		if got, err := launchOf(t, value); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", value, got, err, want)
		}
	}
}

func TestLinesThatWouldMeasureAnotherSandbox(t *testing.T) {
	plantEnvironment(t)
	for value, want := range map[string]string{
		`x --bind-try "$UNSET" /h`:        "s.yaml:4: targets.a.launch: $UNSET is not set",
		`[x, $UNSET]`:                     "$UNSET is not set",
		`x -v "$(pwd)":/w`:                "no command in it is run",
		"x `pwd`":                         "no command in it is run",
		`[x, "$(pwd):/w"]`:                "no command in it is run",
		`x 'a' 3< filter`:                 "it takes only words",
		`x "a" | tee log`:                 "it takes only words",
		">-\nx --rm\\\n--privileged":      "a backslash joins a flag",
		">-\nx --rm # tidy\n--privileged": "a # would hide all that follows",
		"$EMPTY":                          "the launch line is empty",
	} {
		if got, err := launchOf(t, value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", value, got, err, want)
		}
	}
}
