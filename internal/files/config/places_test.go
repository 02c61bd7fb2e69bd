package config_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/files/config"
)

func TestPlacesAreSpeltAsTheCatalogSpellsThem(t *testing.T) {
	c, err := config.Parse("c.yaml", []byte(`places:
  credentials: [~/.acme, /etc/acme/*.key, "${ACME_HOME}/token", $HOME/a, $PWD/b, conf/c]
  key-sockets: "@acme-keys"
  command-sockets: /run/acme.sock
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"~/.acme", "/etc/acme/*.key", "$ACME_HOME/token", "~/a", "./b", "./conf/c"}
	if got := c.Places.Credentials[0].Paths; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if s := c.Places.Sockets; !s[0].RunsCommands || !s[1].KeyAgent || s[1].Paths[0] != "@acme-keys" {
		t.Errorf("got %+v", s)
	}
}

func TestAPlaceThatCouldNeverMatchIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"credentials: ~/**/key":                              "within one name",
		"credentials: /a/[b":                                 "no path or pattern",
		"credentials: /home/$USER/k":                         "can only come first",
		`credentials: "~/{a,b}"`:                             "no path or pattern",
		"credentials: ~alice/key":                            "must start with",
		"credential: /a":                                     "credentials",
		"credentials: [" + strings.Repeat("/a, ", 257) + "]": "at most 256",
	} {
		if _, err := config.Parse("c.yaml", []byte("places:\n  "+text), nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "c.yaml") {
			t.Errorf("%.40s: got %v", text, err)
		}
	}
}
