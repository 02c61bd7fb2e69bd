package fuzzing

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
)

// Enrolment says whether an outside service fuzzes the project. That is
// declared in the service's repository, not the project's.
type Enrolment struct {
	// Checked is false if there was neither a checkout nor a database entry.
	Checked, Enrolled bool
	Reason            string
}

// checkout reads a file of a service's repository, or gives nil.
type checkout func(file string) []byte

// openCheckout takes a folder, or a bare clone, that holds the folder top.
func openCheckout(ctx context.Context, dir, name, top string) (checkout, error) {
	if info, err := os.Stat(filepath.Join(dir, top)); err == nil && info.IsDir() {
		return func(file string) []byte {
			if info, err := os.Stat(filepath.Join(dir, file)); err != nil || !info.Mode().IsRegular() {
				return nil
			}
			content, _ := userfile.Read(filepath.Join(dir, file), gitrepo.MaxFile)
			return content
		}, nil
	}
	if repo, err := gitrepo.Open(ctx, dir); err == nil {
		if files, err := repo.Files(ctx, "HEAD:"+top); err == nil && len(files) > 0 {
			return func(file string) (content []byte) {
				_ = repo.Read(ctx, []string{"HEAD:" + file}, func(_ int, c []byte) { content = bytes.Clone(c) }) // unread is absent
				return content
			}, nil
		}
	}
	return nil, fmt.Errorf("%s: not a checkout of %s: it has no %s folder", dir, name, top)
}

// lineOf returns the number of the first line that starts with prefix, and the
// rest of it.
func lineOf(content []byte, prefix string) (int, string) {
	for i, line := range strings.Split(string(content), "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return i + 1, strings.Trim(rest, " \t\r\"'")
		}
	}
	return 0, ""
}

func (s *scan) ossFuzz(ctx context.Context, dir string) (Enrolment, error) {
	if dir == "" {
		return s.recorded("--oss-fuzz", s.Project != nil && s.Project.Fuzzing.OSSFuzz), nil
	}
	read, err := openCheckout(ctx, dir, "google/oss-fuzz", "projects")
	if err != nil {
		return Enrolment{}, err
	}
	names := []string{s.Name}
	if s.Project != nil {
		names = append(names, filepath.Base(s.Project.Repository))
	}
	for _, name := range names {
		file := "projects/" + name + "/project.yaml"
		content := read(file)
		if content == nil {
			continue
		}
		if line, disabled := lineOf(content, "disabled:"); strings.EqualFold(disabled, "true") {
			return Enrolment{true, false, fmt.Sprintf("Disabled at %s:%d.", file, line)}, nil
		}
		line, _ := lineOf(content, "main_repo:")
		return Enrolment{true, true, fmt.Sprintf("%s:%d. Being listed does not show that it builds.", file, max(line, 1))}, nil
	}
	return Enrolment{true, false, fmt.Sprintf("The checkout has no projects/%s.", s.Name)}, nil
}

// syzbot looks for a builder in pkg/build: syzbot's continuous instance needs
// one for each target, where a manual run of syzkaller does not.
func (s *scan) syzbot(ctx context.Context, dir string) (Enrolment, error) {
	if dir == "" {
		return s.recorded("--syzkaller", s.Project != nil && s.Project.Fuzzing.Dashboard != ""), nil
	}
	read, err := openCheckout(ctx, dir, "google/syzkaller", "pkg/build")
	if err != nil {
		return Enrolment{}, err
	}
	file := "pkg/build/" + s.Name + ".go"
	builder := read(file)
	// That folder also has build.go and test.go, which a clone may be named after.
	if builder == nil || s.Project == nil && read("docs/"+s.Name+"/README.md") == nil {
		return Enrolment{true, false, "The checkout has no builder for " + s.Name + " in pkg/build."}, nil
	}
	line, _ := lineOf(builder, "type ")
	return Enrolment{true, true, fmt.Sprintf("%s:%d builds it for syzbot.", file, max(line, 1))}, nil
}

func (s *scan) recorded(flag string, enrolled bool) Enrolment {
	if s.Project == nil {
		return Enrolment{Reason: "Not in the database; give a checkout with " + flag + " DIR."}
	}
	return Enrolment{true, enrolled, fmt.Sprintf("From the database, as of %s.", s.Project.Fuzzing.AsOf)}
}
