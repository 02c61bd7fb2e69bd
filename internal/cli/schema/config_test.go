package schema

import "testing"

func TestTheDescriptionsAreThoseOfTheKeys(t *testing.T) {
	keys := configSchema().Defs
	for key, s := range keys {
		if s.Description == "" && key != "words" {
			t.Errorf("%s has no description", key)
		}
	}
	for key := range keyDescriptions {
		if keys[key] == nil && key != "driver" {
			t.Errorf("%s is described, and is no key", key)
		}
	}
}
