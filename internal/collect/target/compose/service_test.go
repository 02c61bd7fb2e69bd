package compose

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
)

// A key that a later loader adds would make every result unmeasured.
func TestEveryKeyOfAServiceIsAccountedFor(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[types.ServiceConfig]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// Compose itself ignores net.
		if key != "" && key != "-" && key != "net" && key != "provider" && sameAsFlag[key] == "" && !slices.Contains(translated, key) && !noBearing(key) {
			t.Errorf("%s is in no list", key)
		}
	}
}
