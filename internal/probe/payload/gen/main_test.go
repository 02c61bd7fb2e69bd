package main

import (
	"os"
	"testing"
)

func TestEmbeddedProbeIsCurrent(t *testing.T) {
	got, err := hashSources()
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("../" + sourcesSum)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != string(want) {
		t.Error("the probe's sources have changed; run go generate ./internal/probe/payload")
	}
}
