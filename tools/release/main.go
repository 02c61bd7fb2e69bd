// Command release builds the archives, the Debian packages and their checksums.
// Run it from the top of the checkout:
//
//	go run ./tools/release [-version 1.2.3] [-out dist] [-platforms linux/amd64]
//
// The same commit and the same Go give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const module = "github.com/sandgauge/sandgauge"

type release struct {
	version, maintainer string
	// stamp is the time of every file.
	stamp time.Time
	work  string
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	var r release
	flag.StringVar(&r.version, "version", "", "the `VERSION` to give it (default: what sandgauge --version says)")
	flag.StringVar(&r.maintainer, "maintainer", "The sandgauge project <sandgauge@localhost>", "the Debian package's `MAINTAINER`")
	out := flag.String("out", "dist", "the `FOLDER` to write to")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "a `LIST` of OS/ARCH")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if err := r.build(*out, strings.Split(*platforms, ",")); err != nil {
		log.Fatal(err)
	}
}

func (r *release) build(out string, platforms []string) (err error) {
	if r.work, err = os.MkdirTemp("", "release"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)
	if err := r.identify(); err != nil {
		return err
	}
	extras, err := r.extras()
	if err != nil {
		return err
	}
	var artifacts []file
	for _, platform := range platforms {
		built, err := r.platform(platform, extras)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		artifacts = append(artifacts, built...)
	}

	var sums []byte
	for _, f := range artifacts {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, f := range append(artifacts, file{name: "SHA256SUMS", data: sums}) {
		if err := os.WriteFile(filepath.Join(out, f.name), f.data, 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, f.name))
	}
	return nil
}

// identify settles the version and the time.
func (r *release) identify() error {
	if r.version == "" {
		said, err := run(nil, "go", "run", "./cmd/sandgauge", "--version")
		if err != nil {
			return err
		}
		r.version = strings.TrimSpace(strings.TrimPrefix(string(said), "sandgauge"))
	}
	if r.version = strings.TrimPrefix(r.version, "v"); !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`).MatchString(r.version) {
		return fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		commit, err := run(nil, "git", "log", "-1", "--format=%ct")
		if err != nil {
			return fmt.Errorf("outside a git checkout, set SOURCE_DATE_EPOCH: %w", err)
		}
		epoch = strings.TrimSpace(string(commit))
	}
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	r.stamp = time.Unix(seconds, 0).UTC()
	return err
}

// compile builds sandgauge, and returns its path.
func (r *release) compile(env []string) (string, error) {
	path := filepath.Join(r.work, "sandgauge")
	_, err := run(append(env, "CGO_ENABLED=0"), "go", "build", "-trimpath", "-buildvcs=false", "-o", path,
		"-ldflags", "-s -w -X "+module+"/internal/cli.release="+r.version, "./cmd/sandgauge")
	return path, err
}

// extras returns what goes beside the program, named as in an archive.
func (r *release) extras() ([]file, error) {
	program, err := r.compile(nil)
	if err != nil {
		return nil, err
	}
	var files []file
	for name, args := range map[string][]string{
		"man/sandgauge.1":            {"manual"},
		"completions/sandgauge":      {"completion", "bash"},
		"completions/_sandgauge":     {"completion", "zsh"},
		"completions/sandgauge.fish": {"completion", "fish"},
	} {
		data, err := run([]string{fmt.Sprint("SOURCE_DATE_EPOCH=", r.stamp.Unix())}, program, args...)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: name, data: data})
	}
	for _, pattern := range []string{"LICENSE", "README.md", "docs/*.md", "docs/*.png", "policies/*.yaml", "schemas/*.json", "examples/*"} {
		names, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name: filepath.ToSlash(name), data: data})
		}
	}
	return files, nil
}

func (r *release) platform(platform string, extras []file) ([]file, error) {
	goos, arch, _ := strings.Cut(platform, "/")
	if !slices.Contains([]string{"linux", "darwin"}, goos) || !slices.Contains([]string{"amd64", "arm64"}, arch) {
		return nil, fmt.Errorf("sandgauge builds for linux and darwin, on amd64 and arm64")
	}
	env := []string{"GOOS=" + goos, "GOARCH=" + arch}
	path, err := r.compile(env)
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	notices, err := licences(env)
	if err != nil {
		return nil, err
	}
	files := append(slices.Clone(extras), file{"sandgauge", program, true}, file{name: "THIRD-PARTY-LICENSES", data: notices})

	name := fmt.Sprintf("sandgauge_%s_%s_%s", r.version, goos, arch)
	archive, err := r.tarGz(name, files)
	if err != nil || goos != "linux" {
		return []file{{name: name + ".tar.gz", data: archive}}, err
	}
	deb, err := r.deb(arch, files)
	return []file{{name: name + ".tar.gz", data: archive}, {name: fmt.Sprintf("sandgauge_%s_%s.deb", r.version, arch), data: deb}}, err
}

// licences gathers the notices that the linked modules ask to travel with a
// binary.
func licences(env []string) ([]byte, error) {
	list, err := run(append(env, "CGO_ENABLED=0"), "go", "list", "-buildvcs=false", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/sandgauge")
	if err != nil {
		return nil, err
	}
	modules := strings.Split(string(list), "\n")
	slices.Sort(modules)
	var text []byte
	for _, line := range slices.Compact(modules) {
		path, dir, found := strings.Cut(line, " ")
		if !found {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return e.IsDir() || !regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`).MatchString(e.Name())
		})
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence file", path)
		}
		for _, e := range entries {
			data, err := os.ReadFile(filepath.Join(dir, e.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "== %s: %s\n\n%s\n", path, e.Name(), data)
		}
	}
	return text, nil
}

func run(env []string, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
