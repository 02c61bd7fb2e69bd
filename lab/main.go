// Command lab runs the tests of lab/suite on throw-away virtual machines that
// have real Docker, Podman, gVisor, AppArmor, KVM and Kubernetes. See docs/lab.md.
//
//	go run ./lab [-run PATTERN] [-programs FOLDER]
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

type options struct {
	pattern, cache string
	timeout        time.Duration
	shell, cluster bool
	// programs is a folder of programs that the disk lacks.
	programs string
	// skip is a pattern of tests that another machine runs.
	skip string
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("lab: ")
	userCache, _ := os.UserCacheDir() // without one, -cache must be given
	if userCache != "" {
		userCache = filepath.Join(userCache, "sandgauge-lab")
	}
	var opt options
	flag.StringVar(&opt.pattern, "run", "", "run only the tests that match `PATTERN`, as in go test")
	flag.StringVar(&opt.cache, "cache", userCache, "keep the disk in `FOLDER`")
	flag.StringVar(&opt.programs, "programs", "", "give the tests the programs in `FOLDER`, as /opt/programs")
	flag.DurationVar(&opt.timeout, "timeout", 50*time.Minute, "stop the tests after `DURATION`")
	flag.BoolVar(&opt.shell, "shell", false, "run no test: give standard input to a root shell on the lab host")
	flag.BoolVar(&opt.cluster, "cluster", false, "with -shell: add the disk that holds Kubernetes")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opt)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, opt options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose tests with -run", flag.Arg(0))
	}
	each, err := machines(opt)
	if err != nil {
		return err
	}
	if opt.cache == "" {
		return errors.New("there is no cache folder; give one with -cache")
	}
	if opt.cache, err = filepath.Abs(opt.cache); err != nil {
		return err
	}
	if err := need(tool{emulator, "qemu-system-x86"}); err != nil {
		return err
	}
	base, err := disk(ctx, opt.cache)
	if err != nil {
		return err
	}
	errs := make([]error, len(each))
	var running sync.WaitGroup
	for i, opt := range each {
		running.Go(func() { errs[i] = runMachine(ctx, base, opt) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// clusterTest is the test that needs Kubernetes.
const clusterTest = "TestKubernetes"

// machines returns the options of each machine to boot. A cluster slows all else
// on its machine, so a run of every test gives it one of its own.
func machines(opt options) ([]options, error) {
	top, _, _ := strings.Cut(opt.pattern, "/")
	wanted, err := regexp.MatchString(top, clusterTest)
	switch {
	case err != nil:
		return nil, fmt.Errorf("-run: %w", err)
	case opt.shell:
		return []options{opt}, nil
	case opt.pattern != "":
		opt.cluster = wanted
		return []options{opt}, nil
	}
	engines, cluster := opt, opt
	engines.skip, engines.cluster = clusterTest, false
	cluster.pattern, cluster.cluster = clusterTest, true
	return []options{engines, cluster}, nil
}

func runMachine(ctx context.Context, base string, opt options) error {
	work, err := os.MkdirTemp("", "lab-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if opt.cluster {
		if err := attachCluster(ctx, opt.cache, work); err != nil {
			return err
		}
	}
	if opt.programs != "" {
		if err := attachPrograms(ctx, opt.programs, work); err != nil {
			return err
		}
	}
	checkout, err := output(command(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return err
	}
	checkout = strings.TrimSpace(checkout)
	allowedSkips, err := os.ReadFile(filepath.Join(checkout, ".ci", "allowed-skips"))
	if err != nil {
		return err
	}
	if err := pack(ctx, checkout, work, opt); err != nil {
		return err
	}
	return boot(ctx, base, work, opt, string(allowedSkips))
}

// tool is a program, and the Debian package that has it.
type tool struct{ program, pkg string }

func need(tools ...tool) error {
	var missing []string
	for _, t := range tools {
		if _, err := exec.LookPath(t.program); err != nil {
			missing = append(missing, t.pkg)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("a program is missing; run: apt-get install %s", strings.Join(missing, " "))
	}
	return nil
}

// command returns a command that is asked to stop, so that it can clean up,
// when ctx ends.
func command(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, lastLines(stderr.String()))
	}
	return string(out), nil
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}
