package standin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
)

// Hostname is that of every sandbox.
const Hostname = "stand-in-guest"

// box is a sandbox that lasts between commands. Its agent is a shell, which
// reads them from its input.
type box struct {
	id, name, template, token string
	labels                    map[string]string
	made, expires             time.Time
	// looks counts the look-ups of a daytona sandbox, whose states each last
	// for one. doomedAt is that count when it was deleted.
	looks, doomedAt atomic.Int32

	// Real has an Agent only if a Backend made it, and then the rest is unused.
	Real
	root     *os.Root
	agent    *exec.Cmd
	input    io.WriteCloser
	gone     chan struct{}
	commands atomic.Int32
}

func (b *box) start(dir string) (err error) {
	if b.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	for _, name := range []string{"tmp/server_files", "home/user", "agent"} {
		if err := b.root.MkdirAll(name, 0o755); err != nil {
			return err
		}
	}
	args := []string{"--unshare-all", "--cap-drop", "ALL", "--hostname", Hostname, "--bind", dir, "/", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"}
	for _, system := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		args = append(args, "--ro-bind-try", system, system)
	}
	b.agent = exec.Command("bwrap", append(args, "--chdir", "/", "/bin/sh")...)
	b.agent.Env, b.gone = []string{"PATH=/usr/local/bin:/usr/bin:/bin"}, make(chan struct{})
	if b.input, err = b.agent.StdinPipe(); err != nil {
		return err
	}
	if err := b.agent.Start(); err != nil {
		return err
	}
	go func() {
		_ = b.agent.Wait() // it ends by a signal
		close(b.gone)
	}()
	_, err = b.run("true", false)
	return err
}

// stop kills all in the sandbox's pid namespace, which kill -1 cannot leave.
func (b *box) stop() {
	_, _ = io.WriteString(b.input, "kill -KILL -1; exit\n")
	b.input.Close()
	<-b.gone
}

func (b *box) write(file string, content io.Reader, parents bool) (int, error) {
	data, err := io.ReadAll(content)
	if file = strings.TrimPrefix(path.Clean(file), "/"); err == nil && parents {
		err = b.root.MkdirAll(path.Dir(file), 0o755)
	}
	if err == nil {
		err = b.root.WriteFile(file, data, 0o644)
	}
	return len(data), err
}

type outcome struct {
	stdout, stderr []byte
	code           int
}

// run returns, as a real agent does, when the command has ended and nothing else
// holds its output open.
func (b *box) run(line string, merged bool) (o outcome, err error) {
	base := fmt.Sprintf("agent/%d", b.commands.Add(1))
	var readers sync.WaitGroup
	defer readers.Wait()
	for suffix, into := range map[string]*[]byte{".out": &o.stdout, ".err": &o.stderr} {
		fifo := filepath.Join(b.root.Name(), base+suffix)
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			return o, err
		}
		// Until the command has opened it, our own writer keeps off the end.
		writer, err := os.OpenFile(fifo, os.O_RDWR, 0)
		if err != nil {
			return o, err
		}
		defer writer.Close()
		reader, err := os.Open(fifo)
		if err != nil {
			return o, err
		}
		readers.Go(func() {
			*into, _ = io.ReadAll(reader)
			reader.Close()
		})
	}
	stderr := "/" + base + ".err"
	if merged {
		stderr = "&1"
	}
	if _, err := b.write(base+".sh", strings.NewReader(line), false); err != nil {
		return o, err
	}
	if _, err := fmt.Fprintf(b.input, "(sh /%s.sh >/%[1]s.out 2>%s </dev/null; echo $? >/%[1]s.rc) &\n", base, stderr); err != nil {
		return o, err
	}
	for {
		if text, _ := b.root.ReadFile(base + ".rc"); strings.HasSuffix(string(text), "\n") {
			o.code, err = strconv.Atoi(strings.TrimSpace(string(text)))
			return // bare, since the readers are still filling o in
		}
		select {
		case <-b.gone:
			err = errors.New("the sandbox has ended")
			return
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func commandLine(dir string, argv ...string) string {
	return shellquote.Join("cd", dir) + " && exec " + shellquote.Join(argv...)
}
