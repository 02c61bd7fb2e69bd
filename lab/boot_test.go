package main

import (
	"io"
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
		ended + "0\r\n": false,
		pass:            false,
	} {
		if err := follow(strings.NewReader(output), io.Discard).err(); (err == nil) != passes {
			t.Errorf("%q: %v", output, err)
		}
	}
}
