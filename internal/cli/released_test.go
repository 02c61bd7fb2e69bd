package cli

import (
	"cmp"
	"encoding"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

var addNames = flag.Bool("add-names", false, "add new names to "+releasedNames)

const releasedNames = "testdata/released.txt"

func commandNames(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	names := []string{"command " + cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if names = append(names, "flag "+cmd.CommandPath()+" --"+f.Name); f.Shorthand != "" {
			names = append(names, "flag "+cmd.CommandPath()+" -"+f.Shorthand)
		}
	})
	for _, sub := range cmd.Commands() {
		names = append(names, commandNames(sub)...)
	}
	return names
}

// fieldNames lists the JSON fields of a type with their kinds. The fields of a
// type that was seen before are listed only at the first place.
func fieldNames(at string, t reflect.Type, seen map[reflect.Type]bool) (names []string) {
	switch to := reflect.PointerTo(t); {
	case to.Implements(reflect.TypeFor[encoding.TextMarshaler]()), to.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{"field " + at + " text"}
	case t.Kind() == reflect.Pointer:
		return fieldNames(at, t.Elem(), seen)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		return fieldNames(at+"[]", t.Elem(), seen)
	case t.Kind() != reflect.Struct:
		return []string{"field " + at + " " + strings.TrimLeft(strings.TrimRight(t.Kind().String(), "123468"), "u")}
	case seen[t]:
		return []string{"field " + at + " object"}
	}
	seen[t] = true
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case f.Anonymous && name == "":
			delete(seen, f.Type)
			names = append(names, fieldNames(at, f.Type, seen)...)
		case f.IsExported() && name != "-":
			names = append(names, fieldNames(at+"."+cmp.Or(name, f.Name), f.Type, seen)...)
		}
	}
	return names
}

// publicNames lists what scripts and stored files go by.
func publicNames() []string {
	names := commandNames(new(app).root())
	for _, e := range catalog.All() {
		for _, result := range slices.Concat(e.Scale...) {
			names = append(names, "check "+string(e.ID)+" "+string(result))
		}
	}
	for _, d := range target.Drivers() {
		for _, key := range append([]string{"driver"}, d.Keys...) {
			names = append(names, "target "+d.Name+" "+key)
		}
	}
	for at, document := range map[string]any{
		"report": report.Report{}, "evidence": evidence.File{}, "readings": evidence.HostFile{}, "database": upstream.DB{}, "seccomp": seccomp.Summary{},
	} {
		names = append(names, fieldNames(at, reflect.TypeOf(document), map[reflect.Type]bool{})...)
	}
	return names
}

func TestNoReleasedNameIsLost(t *testing.T) {
	text, err := os.ReadFile(releasedNames)
	if err != nil {
		t.Fatal(err)
	}
	released, now := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), publicNames()
	for _, name := range released {
		if !slices.Contains(now, name) {
			t.Errorf("scripts or stored files may use this, and it is gone: %s", name)
		}
	}
	added := slices.DeleteFunc(now, func(name string) bool { return slices.Contains(released, name) })
	if len(added) > 0 && !*addNames {
		t.Fatalf("these are new; to promise them, run go test ./internal/cli -run Released -add-names:\n%s", strings.Join(added, "\n"))
	} else if len(added) > 0 {
		all := slices.Sorted(slices.Values(slices.Concat(released, added)))
		if err := os.WriteFile(releasedNames, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
