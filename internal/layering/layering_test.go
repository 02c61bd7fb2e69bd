package layering

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const internal = "github.com/sandgauge/sandgauge/internal/"

// layers lists the packages of internal/, lowest first. One may import those of
// its own layer and of the layers before it. A name covers the packages below
// it that are not listed themselves.
var layers = []struct {
	name     string
	pure     bool
	packages string
}{
	{"text", true, "bounded mountinfo plaintext prose suggest yamlfile"},
	{"formats", true, "evidence report seccomp wire"},
	{"judging", true, "assess catalog diff policy study upstream upstream/version"},
	{"rendering", true, "render"},
	{"files", false, `config payload stored userfile
		upstream/feed upstream/fuzzing upstream/gitrepo upstream/installed upstream/pin upstream/store upstream/update`},
	{"machine", false, "guest host scratch"},
	{"drivers", false, "driver"},
	{"collecting", false, "audit fleet harden inspect kube target"},
	{"commands", false, "cli schema"},
}

// probeMayImport keeps the probe small, and keeps judgement out of it.
var probeMayImport = []string{"bounded", "guest", "mountinfo", "wire"}

// notShipped are the folders of generators and of what only tests use.
var notShipped = []string{"e2e", "gen", "gittest", "layering", "reporttest", "standin", "testdata"}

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
var ownProcess = []string{"cli", "guest", "harden/wrapper", "host/filters"}

func layerOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		for i, l := range layers {
			if slices.Contains(strings.Fields(l.packages), pkg) {
				return i
			}
		}
	}
	return -1
}

// faults returns the rules that one file of a package breaks.
func faults(pkg string, file *ast.File) (found []string) {
	layer := layerOf(pkg)
	if layer < 0 {
		return []string{"its package is in no layer"}
	}
	pure := layers[layer].pure
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		ours, isOurs := strings.CutPrefix(imported, internal)
		switch to := layerOf(ours); {
		case isOurs && (to < 0 || to > layer || slices.Contains(notShipped, path.Base(ours))):
			found = append(found, "it imports "+ours+", which is above the layer "+layers[layer].name)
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

// It reads the files of every system and architecture, not only this one's.
func TestEveryFileKeepsToItsLayer(t *testing.T) {
	seen := map[string]bool{}
	err := filepath.WalkDir("..", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(notShipped, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := strings.TrimPrefix(path.Dir(name), "../")
		seen[pkg] = true
		for _, fault := range faults(pkg, file) {
			t.Errorf("%s: %s", name, fault)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range layers {
		for pkg := range strings.FieldsSeq(l.packages) {
			if !seen[pkg] {
				t.Errorf("the layer %s lists %s, which does not exist", l.name, pkg)
			}
		}
	}
}

func TestEachRuleCanFail(t *testing.T) {
	for _, tc := range []struct{ pkg, code, want string }{
		{"newcomer", "", "in no layer"},
		{"assess", `import "` + internal + `host"`, "above the layer judging"},
		{"upstream", `import "` + internal + `upstream/store"`, "above the layer judging"},
		{"driver/oci", `import "` + internal + `audit"`, "above the layer drivers"},
		{"cli", `import "` + internal + `report/reporttest"`, "above the layer"},
		{"guest", `import "` + internal + `catalog"`, "into the probe"},
		{"seccomp/bdd", `import "os/exec"`, "imports os/exec"},
		{"policy", `var today = time.Now()`, "uses time.Now"},
		{"audit", `func f() { fmt.Println() }`, "only cli prints"},
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+tc.code, 0)
		if err != nil {
			t.Fatal(err)
		}
		if found := faults(tc.pkg, file); len(found) != 1 || !strings.Contains(found[0], tc.want) {
			t.Errorf("%s, %s: got %q, want %q", tc.pkg, tc.code, found, tc.want)
		}
	}
}
