package target

import (
	"strings"
	"testing"
)

func TestOnMacOS(t *testing.T) {
	defer func(was string) { goos = was }(goos)
	goos = "darwin"
	for _, found := range Discover(Request{}) {
		if b, _ := builtinNamed(found.Name); !b.anyOS {
			t.Errorf("%s was discovered", found.Name)
		}
	}
	named, err := Resolve(Request{Names: []string{"control", "runc"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range named {
		if target.Unavailable == nil || !strings.Contains(target.Unavailable.Error(), "needs a Linux host") {
			t.Errorf("%s: %v", target.Name, target.Unavailable)
		}
	}
}
