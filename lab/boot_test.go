package main

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAWholeCleanRunPasses(t *testing.T) {
	const pass, ended = "--- PASS: TestA (1.00s)\r\n", "lab: the job ended with status "
	for output, passes := range map[string]bool{
		pass + ended + "0\r\n": true,
		pass + ended + "2\r\n": false,
		pass + "    --- SKIP: TestA/b (0.00s)\r\n" + ended + "0\r\n": false,
		pass + "--- FAIL: TestB (0.00s)\r\n" + ended + "0\r\n":       false,
		pass + "--- SKIP: TestListed (0.00s)\r\n" + ended + "0\r\n":  true,
		pass + "--- SKIP: TestList (0.00s)\r\n" + ended + "0\r\n":    false,
		"--- SKIP: TestListed (0.00s)\r\n" + ended + "0\r\n":         false,
		ended + "0\r\n": false,
		pass:            false,
	} {
		if err := follow(strings.NewReader(output), io.Discard).err("# A comment\nTestListed  its reason\n"); (err == nil) != passes {
			t.Errorf("%q: %v", output, err)
		}
	}
}

func TestEveryTestGetsOneMachine(t *testing.T) {
	for pattern, want := range map[string][]options{
		"":                      {{skip: clusterTest}, {pattern: clusterTest, cluster: true}},
		"Docker":                {{pattern: "Docker"}},
		"Kubernetes/runs/fleet": {{pattern: "Kubernetes/runs/fleet", cluster: true}},
	} {
		if got, err := machines(options{pattern: pattern}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %+v, %v", pattern, got, err)
		}
	}
}

func TestAResultAfterUnfinishedProgressCounts(t *testing.T) {
	if got := follow(strings.NewReader("Auditing vm...--- PASS: TestVM (1.00s)\n"), io.Discard); got.passed != 1 {
		t.Errorf("%+v", got)
	}
}
