package daytona

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/product"
)

func TestWhichToolboxGetsTheKey(t *testing.T) {
	for _, c := range []struct {
		api, offered string
		want         bool
	}{
		{"http://localhost:3000/api", "http://proxy.localhost:4000/toolbox", true},
		{"https://box.example/api", "https://Proxy.Box.example/toolbox", true},
		{"https://box.example/api", "http://proxy.box.example/toolbox", false},
		{"https://box.example/api", "https://otherbox.example/toolbox", false},
		{"https://box.example/api", "https://box.example.test/toolbox", false},
		{"http://192.0.2.1:3000/api", "http://proxy.localhost:4000/toolbox", false},
	} {
		api, _ := product.ParseURL(c.api)
		offered, _ := product.ParseURL(c.offered)
		if got := within(offered, api); got != c.want {
			t.Errorf("%s from %s: got %v", c.offered, c.api, got)
		}
	}
}
