package reader

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
)

func TestInPod(t *testing.T) {
	const uid = "0a1b-2c3d"
	for cgroups, want := range map[string]bool{
		"0::/kubepods/besteffort/pod0a1b-2c3d/abc\n":                                    true,
		"0::/kubepods.slice/kubepods-burstable-pod0a1b_2c3d.slice/crio-abc.scope\n":     true,
		"3:pids:/kubepods/pod0a1b-2c3d\n":                                               true,
		"0::/kubepods/besteffort/pod0a1b-2c3d4/abc\n0::/system.slice/kubelet.service\n": false,
	} {
		if inPod(cgroups, uid) != want {
			t.Errorf("%q: want %v", cgroups, want)
		}
	}
}

func TestAPodElsewhereIsUnseen(t *testing.T) {
	if ev, err := Read(t.Context(), Question{Pod: "no-such-pod", Process: "sg-none"}); err != nil || len(ev.Processes) > 0 || !strings.Contains(ev.Unseen, "not proven") {
		t.Errorf("%+v, %v", ev, err)
	}
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	var answers bytes.Buffer
	err := Serve(t.Context(), strings.NewReader(`{"protocol": 2}`), &answers, func(context.Context, Question) (Reading, error) {
		t.Error("the node was read")
		return Reading{}, nil
	})
	if _, said := answering(answers.Bytes()).Ask(Question{}); err != nil || said == nil || !strings.Contains(said.Error(), "another version") {
		t.Errorf("%v, %v", err, said)
	}
}

func answering(data []byte) *Client {
	return NewClient(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(data), io.Discard})
}

func FuzzAnswer(f *testing.F) {
	for _, seed := range []string{`{"evidence": {"processes": [{}]}}`, `{"error": "x"}`, `{}`, `{"evid`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := answering(data).Ask(Question{}); err == nil && !bytes.ContainsAny(data, ":") {
			t.Errorf("%q passed for an answer", data)
		}
	})
}
