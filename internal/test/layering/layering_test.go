package layering

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const internal = "github.com/sandgauge/sandgauge/internal/"

// layer is a folder of internal/.
type layer struct {
	folder string
	pure   bool
}

// readLayers returns the folders of internal/ in the order of the table in
// docs/architecture.md, lowest first. A package may import those of its own
// folder and of the folders before it.
func readLayers(t *testing.T) []layer {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var layers []layer
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)/` \\| (yes|no) \\|").FindAllStringSubmatch(string(page), -1) {
		layers = append(layers, layer{row[1], row[2] == "no"})
	}
	slices.Reverse(layers)
	return layers
}

// probeMayImport keeps the probe small, and keeps judgement out of it.
var probeMayImport = []string{"format/wire", "probe/guest", "probe/rawfile", "probe/survey", "text/bounded", "text/mountinfo"}

// notShipped are the folders of generators and of what only tests use.
var notShipped = []string{"gen", "standin", "test", "testdata"}

// A pure package has none of these, which reach outside the process or differ
// from run to run.
var (
	impureImports = []string{"crypto/rand", "golang.org/x/sys", "io/ioutil", "log", "math/rand", "net/http", "os", "path/filepath", "syscall"}
	impureNames   = []string{"time.Now", "time.Since", "time.Until", "time.Sleep", "time.Local", "runtime.GOARCH", "runtime.GOOS"}
)

// onlyCLI are the ways to print or to exit.
var onlyCLI = []string{"os.Exit", "os.Stdout", "os.Stderr", "fmt.Print", "fmt.Printf", "fmt.Println"}

// ownProcess are the packages that are the whole of a process: also the probe,
// the wrapper of a trial and the tracer that reads filters.
var ownProcess = []string{"cli", "probe/guest", "collect/harden/wrapper", "host/filters"}

func layerOf(layers []layer, pkg string) int {
	folder, _, _ := strings.Cut(pkg, "/")
	return slices.IndexFunc(layers, func(l layer) bool { return l.folder == folder })
}

// faults returns the rules that one file of a package breaks.
func faults(layers []layer, pkg string, file *ast.File) (found []string) {
	layer := layerOf(layers, pkg)
	if layer < 0 {
		return []string{"its package is in no layer"}
	}
	pure := layers[layer].pure
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		ours, isOurs := strings.CutPrefix(imported, internal)
		switch to := layerOf(layers, ours); {
		case isOurs && (to < 0 || to > layer || slices.Contains(notShipped, path.Base(ours))):
			found = append(found, "it imports "+ours+", which is above the layer "+layers[layer].folder)
		case isOurs && slices.Contains(probeMayImport, pkg) && !slices.Contains(probeMayImport, ours):
			found = append(found, "it brings "+ours+" into the probe")
		case pure && (imported == "net" || slices.ContainsFunc(impureImports, func(p string) bool { return strings.HasPrefix(imported+"/", p+"/") })):
			found = append(found, "it must be pure, and imports "+imported)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		if s, ok := n.(*ast.SelectorExpr); ok {
			if from, ok := s.X.(*ast.Ident); ok {
				switch name := from.Name + "." + s.Sel.Name; {
				case pure && slices.Contains(impureNames, name):
					found = append(found, "it must be pure, and uses "+name)
				case slices.Contains(onlyCLI, name) && !slices.Contains(ownProcess, pkg):
					found = append(found, "only cli prints and exits, and it uses "+name)
				}
			}
		}
		return true
	})
	return found
}

type source struct{ pkg, file string }

// shippedFiles parses the files of every system and architecture, not only this
// one's.
func shippedFiles(t *testing.T) map[source]*ast.File {
	files := map[source]*ast.File{}
	err := filepath.WalkDir("../..", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(notShipped, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		files[source{strings.TrimPrefix(path.Dir(name), "../../"), name}] = file
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestEveryFileKeepsToItsLayer(t *testing.T) {
	layers := readLayers(t)
	for at, file := range shippedFiles(t) {
		for _, fault := range faults(layers, at.pkg, file) {
			t.Errorf("%s: %s", at.file, fault)
		}
	}
}

func TestTheFoldersAreTheLayers(t *testing.T) {
	entries, err := os.ReadDir("../..")
	if err != nil {
		t.Fatal(err)
	}
	var folders, documented []string
	for _, e := range entries {
		folders = append(folders, e.Name())
	}
	for _, l := range readLayers(t) {
		documented = append(documented, l.folder)
	}
	if slices.Sort(documented); !slices.Equal(folders, documented) || len(folders) > 16 {
		t.Errorf("internal/ holds %v, and docs/architecture.md lists %v; they must agree, and be at most 16", folders, documented)
	}
}

func TestEachRuleCanFail(t *testing.T) {
	for _, tc := range []struct{ pkg, code, want string }{
		{"newcomer", "", "in no layer"},
		{"judge/assess", `import "` + internal + `host"`, "above the layer judge"},
		{"judge/upstream", `import "` + internal + `advisory/store"`, "above the layer judge"},
		{"driver/oci", `import "` + internal + `collect/audit"`, "above the layer driver"},
		{"cli", `import "` + internal + `test/reporttest"`, "above the layer"},
		{"probe/guest", `import "` + internal + `judge/catalog"`, "into the probe"},
		{"seccomp/bdd", `import "os/exec"`, "imports os/exec"},
		{"judge/policy", `var today = time.Now()`, "uses time.Now"},
		{"collect/audit", `func f() { fmt.Println() }`, "only cli prints"},
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+tc.code, 0)
		if err != nil {
			t.Fatal(err)
		}
		if found := faults(readLayers(t), tc.pkg, file); len(found) != 1 || !strings.Contains(found[0], tc.want) {
			t.Errorf("%s, %s: got %q, want %q", tc.pkg, tc.code, found, tc.want)
		}
	}
}
