//go:build lab

package suite

import (
	"cmp"
	"debug/buildinfo"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/product/standin"
)

// The addresses in this file are all inside the lab host, which has no network card.

type object = map[string]any

// ask sends a request, with headers as pairs of name and value.
func ask(method, address, body string, headers ...string) (status int, answer string, err error) {
	r, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Client{Timeout: patience}).Do(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// post sends JSON that must be accepted, and returns the answer.
func post(address string, body object, headers ...string) (string, error) {
	text, _ := json.Marshal(body)
	status, answer, err := ask(http.MethodPost, address, string(text), headers...)
	if err == nil && status >= 300 {
		err = fmt.Errorf("%s: %d %s", address, status, answer)
	}
	return answer, err
}

func answers(address string) func() bool {
	return func() bool {
		_, _, err := ask(http.MethodGet, address, "")
		if err != nil {
			time.Sleep(time.Second) // the machine is busy starting it
		}
		return err == nil
	}
}

// forwardTo returns a proxy that sets the given headers.
func forwardTo(address string, headers ...string) http.Handler {
	to, _ := url.Parse(address)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(to)
		for pair := range slices.Chunk(headers, 2) {
			r.Out.Header.Set(pair[0], pair[1])
		}
	}}
}

// request is one that a stand-in and the real program must answer alike. The
// real one's answer must hold the text, and so must the stand-in's.
type request struct {
	method, path, body string
	status             int
	text               string
}

func expectAnswers(t *testing.T, base string, headers []string, requests []request) {
	t.Helper()
	for _, r := range requests {
		if status, answer, err := ask(r.method, base+r.path, r.body, headers...); status != r.status || !strings.Contains(answer, r.text) {
			t.Errorf("%s %s%s %q: got %d %q (%v), want %d with %q", r.method, base, r.path, r.body, status, answer, err, r.status, r.text)
		}
	}
}

// leaksOfOurGuest wants the paper's count and one more: these guests boot the lab
// host's own kernel, and so have its version.
func leaksOfOurGuest(paper int) want {
	return want{"leak/kernel-version": "leak", "leakage/count": paper + 1}
}

func TestRealArrakis(t *testing.T) {
	dir := needPrograms(t, "arrakis")
	const address = "http://127.0.0.1:7000"
	needVmlinux(t)
	// Its makers' kernel has these built in.
	guest := guestImage(t, "load failover net_failover virtio_net tun irqbypass ccp kvm kvm_amd\narrakis-guestinit; exec arrakis-cmdserver",
		dir+"/arrakis-guestinit", dir+"/arrakis-cmdserver")
	root.sh(t, "modprobe bridge; ip route add default via 198.51.100.1 dev planted0")
	t.Cleanup(func() { root.sh(t, "ip route del default; ip link del br0") })
	// Its guest mounts neither disk, so the lab's lack of mkfs.ext4 does no harm.
	background(t, `ln -s /usr/bin/true mkfs.ext4; truncate -s 1M rootfs
		echo 'hostservices: {restserver: {host: 127.0.0.1, port: "7000", state_dir: ./vm-state, chv_bin: `+dir+`/cloud-hypervisor,
			bridge_name: br0, bridge_ip: 10.20.1.1/24, bridge_subnet: 10.20.1.0/24, stateful_size_in_mb: "16", guest_mem_percentage: "30",
			kernel: `+vmlinux+`, rootfs: ./rootfs, initramfs: `+guest+`}}' | tr -d '\t\n' >config.yaml
		PATH=$PATH:$PWD exec `+dir+`/arrakis-restserver`)
	waitFor(t, "the server", answers(address+"/v1/health"))

	t.Run("audit", func(t *testing.T) {
		a := measure(t, "arrakis", "--quick", "--show-values", "--url", address, "arrakis")
		a.expectGuestOf(t, "cloud-hypervisor", dir+"/cloud-hypervisor")
		a.expectUnfilteredLeader(t)
		a.expect(t, leaksOfOurGuest(1))
		a.expect(t, want{"leak/cpuinfo-model": "leak", "primitive/dev_kvm": "reachable", "exposure/nested-kvm": "open"})
		t.Log(a.Checks.Get("primitive/dev_kvm").Reason)
		root.harden(t, "--url "+address+" arrakis").expect(t, want{"layer/cap-drop": "stack-redeploy"})
	})
	t.Run("signals", func(t *testing.T) {
		args := auditArgs("--quick", "--url", address, "arrakis")
		check := unchanged(t, "busybox wget -qO- "+address+"/v1/vms; ls /sys/class/net")
		signalWhen(t, syscall.SIGINT, "--api-socket", args...)
		check("Ctrl-C")
		signalWhen(t, syscall.SIGKILL, "--api-socket", args...)
		root.sandgauge(t, "audit", "--quick", "--", "true")
		// A VMM whose client left before it answered is not listed. The server ends it after 20 s.
		waitFor(t, "the VMM's end", func() bool { return len(running("--api-socket")) == 0 })
		check("SIGKILL and another run")
	})
	t.Run("stand-in", func(t *testing.T) {
		fake := standin.Arrakis(t)
		fake.Start()
		for _, base := range []string{fake.URL, address} {
			expectAnswers(t, base, nil, []request{{"POST", "/v1/vms", `{"vmName":"kept"}`, 200, `"status":"RUNNING"`}})
		}
		waitFor(t, "the guest", func() bool { _, err := post(address+"/v1/vms/kept/cmd", object{"cmd": "true"}); return err == nil })
		kept := inspectOnly(t, "kept/kept.sock")
		kept.expectUnfilteredLeader(t)
		kept.expect(t, want{"engine/version": versionOf(t, dir+"/cloud-hypervisor"), "cadence/restart-due": 0})
		for _, base := range []string{fake.URL, address} {
			expectAnswers(t, base, nil, []request{
				{"POST", "/v1/vms", `{}`, 400, `{"error":{"message":`},
				{"POST", "/v1/vms", `{"vmName":"kept"}`, 500, "failed to boot existing VM"},
				{"POST", "/v1/vms/kept/files", `{"files":[{"path":"f","content":"text"}]}`, 200, "{}"},
				{"POST", "/v1/vms/kept/files", `{"files":[{"path":"/no/f","content":"text"}]}`, 500, "status: 500"},
				{"POST", "/v1/vms/kept/cmd", `{"cmd":"cat f"}`, 200, `"output":"text"`},
				{"POST", "/v1/vms/kept/cmd", `{"cmd":"exit 3"}`, 200, `"error":"exit status 3"`},
				{"POST", "/v1/vms/kept/cmd", `{"cmd":"(true)"}`, 500, "status: 400"},
				{"DELETE", "/v1/vms/kept", "", 200, `"success":true`},
				{"DELETE", "/v1/vms/kept", "", 500, "not found"},
				{"GET", "/v1/vms", "", 200, "{}"},
			})
		}
	})
}

// envdInFirecracker boots e2b's agent as its orchestrator would, one at a time.
func envdInFirecracker(t *testing.T, dir string) standin.Backend {
	const address = "http://10.21.0.2:49983"
	needVmlinux(t)
	// Without -isnotfc, envd would poll a metadata address.
	guest := guestImage(t, "load virtio_mmio failover net_failover virtio_net tun\n"+
		"ip link set lo up; ip link set eth0 up; ip address add 10.21.0.2/30 dev eth0; exec envd -isnotfc", dir+"/envd")
	root.sh(t, "ip tuntap add e2b0 mode tap; ip address add 10.21.0.1/30 dev e2b0; ip link set e2b0 up")
	t.Cleanup(func() { root.sh(t, "ip link del e2b0") })
	work := t.TempDir()
	settings, _ := json.Marshal(object{
		"boot-source":    object{"kernel_image_path": vmlinux, "initrd_path": guest, "boot_args": "quiet reboot=k panic=1 pci=off i8042.nokbd i8042.noaux"},
		"machine-config": object{"vcpu_count": 1, "mem_size_mib": 512}, "drives": []object{},
		"network-interfaces": []object{{"iface_id": "eth0", "host_dev_name": "e2b0", "guest_mac": "02:fc:00:00:00:05"}},
	})
	if err := os.WriteFile(work+"/vm.json", settings, 0o600); err != nil {
		t.Fatal(err)
	}
	return func(id, _, token string) (standin.Real, error) {
		vmm := root.command("unshare", "-m", "bash", "-c", dir+"/firecracker --api-sock "+work+"/fc-"+id+"-lab.sock --config-file "+work+"/vm.json")
		if err := vmm.Start(); err != nil {
			return standin.Real{}, err
		}
		err := await("envd", answers(address+"/health"))
		if err == nil {
			_, err = post(address+"/init", object{"accessToken": token, "defaultUser": "user"})
		}
		return standin.Real{Agent: forwardTo(address), Stop: func() {
			_ = vmm.Process.Kill()
			_ = vmm.Wait()
			http.DefaultClient.CloseIdleConnections()
		}}, err
	}
}

// expectDeleted stops one audit with Ctrl-C, which must delete its sandbox, and
// another with SIGKILL, whose sandbox is the product's to expire. It returns that one's id.
func expectDeleted(t *testing.T, api *standin.Server, argument string, args ...string) string {
	t.Helper()
	signalWhen(t, syscall.SIGINT, argument, auditArgs(args...)...)
	if live := api.Live(); len(live) > 0 {
		t.Errorf("left after Ctrl-C: %v", live)
		api.Expire()
	}
	signalWhen(t, syscall.SIGKILL, argument, auditArgs(args...)...)
	waitFor(t, "the sandbox", func() bool { return len(api.Live()) == 1 })
	return api.Live()[0]
}

func TestRealEnvd(t *testing.T) {
	dir := needPrograms(t, "e2b")
	api := standin.E2B(t)
	api.Use(envdInFirecracker(t, dir))
	api.Start()
	t.Setenv("E2B_API_KEY", standin.Key)
	e2b := []string{"--url", api.URL, "--sandbox-url", api.URL, "e2b"}

	t.Run("audit", func(t *testing.T) {
		a := measure(t, "e2b", append(e2b, "--quick", "--show-values")...)
		a.expectGuestOf(t, "firecracker", dir+"/firecracker")
		a.expectPublishedFilter(t)
		a.expect(t, leaksOfOurGuest(0))
		root.harden(t, strings.Join(e2b, " ")).expect(t, want{"layer/cap-drop": "stack-redeploy"})
	})
	t.Run("signals", func(t *testing.T) {
		defer api.Expire()
		kept := inspectOnly(t, "fc-"+expectDeleted(t, api, "--api-sock", e2b...))
		kept.expectPublishedFilter(t)
		kept.expect(t, want{"engine/version": versionOf(t, dir+"/firecracker")})
	})
	t.Run("stand-in", func(t *testing.T) {
		fake := standin.E2B(t)
		fake.Start()
		for _, base := range []string{fake.URL, api.URL} {
			var made struct{ SandboxID, EnvdAccessToken string }
			answer, err := post(base+"/sandboxes", object{"templateID": "base", "secure": true, "timeout": 600}, "X-API-Key", standin.Key)
			if err := cmp.Or(err, json.Unmarshal([]byte(answer), &made)); err != nil {
				t.Fatal(err)
			}
			route := []string{"E2b-Sandbox-Id", made.SandboxID, "E2b-Sandbox-Port", "49983"}
			token := slices.Concat(route, []string{"X-Access-Token", made.EnvdAccessToken})
			start := func(process string) string {
				message := `{"process":` + process + `,"stdin":false}`
				return "\x00\x00\x00\x00" + string(rune(len(message))) + message
			}
			expectAnswers(t, base, route, []request{{"POST", "/files?path=f", "", 401, `"code":401`}, {"POST", "/process.Process/Start", "", 401, `"code":401`}})
			expectAnswers(t, base, append(token, "Content-Type", "application/octet-stream"), []request{
				{"POST", "/files?path=new/f", "text", 200, `"path":"/home/user/new/f"`},
				{"POST", "/files?path=f&username=nobody-here", "text", 401, `"code":401`},
				{"POST", "/process.Process/Start", "", 415, ""},
			})
			expectAnswers(t, base, append(token, "Content-Type", "application/connect+json"), []request{
				{"POST", "/process.Process/Start", start(`{"cmd":"cat","args":["new/f"]}`), 200, `"dGV4dA=="`},
				{"POST", "/process.Process/Start", start(`{"cmd":"sh","args":["-c","exit 3"]}`), 200, `"exit status 3"`},
				{"POST", "/process.Process/Start", start(`{"cmd":"true","cwd":"/absent"}`), 200, `"invalid_argument"`},
			})
		}
	})
}

//go:embed runner.sh
var runnerScript string

// daytonaRunner starts the runner, and makes sandboxes through it as the API would.
func daytonaRunner(t *testing.T, dir string) standin.Backend {
	const address, token = "http://10.22.0.2:3003", "runner-token"
	needDocker(t)
	work := t.TempDir()
	if err := os.WriteFile(work+"/runner.sh", []byte(runnerScript), 0o600); err != nil {
		t.Fatal(err)
	}
	root.sh(t, "cd "+work+"; mkdir snapshot; (cd snapshot\n"+busyboxRoot+`tar -cf ../snapshot.tar .)
		mkdir -p etc tmp run var root; ln -s ../run var/run; for name in bin sbin lib lib64; do ln -s usr/$name $name; done; cp /etc/passwd /etc/group etc
		tar -c --exclude=./snapshot . | docker import - runner:1; modprobe bridge; docker network create --subnet 10.22.0.0/24 runner`)
	t.Cleanup(func() { root.sh(t, "docker rm -fv runner; docker network rm runner") })
	background(t, "exec docker run --name runner --privileged --network runner --ip 10.22.0.2 -e DAYTONA_RUNNER_TOKEN="+token+
		" -v /usr:/usr:ro -v /etc/alternatives:/etc/alternatives:ro -v "+dir+":/usr/local/bin:ro -v /var/lib/docker -v /var/lib/containerd runner:1 /bin/sh -e /runner.sh")
	waitFor(t, "the runner", answers(address))

	key := []string{"Authorization", "Bearer " + token}
	return func(id, snapshot, _ string) (standin.Real, error) {
		_, err := post(address+"/sandboxes", object{
			"id": id, "userId": "lab", "snapshot": cmp.Or(snapshot, "snapshot:user"), "osUser": "user", "cpuQuota": 1, "memoryQuota": 1, "storageQuota": 1,
		}, key...)
		return standin.Real{Agent: forwardTo(address+"/sandboxes/"+id+"/toolbox", key...), Stop: func() {
			if _, err := post(address+"/sandboxes/"+id+"/destroy", nil, key...); err != nil {
				t.Error(err)
			}
		}}, err
	}
}

func TestRealDaytonaRunner(t *testing.T) {
	dir := needPrograms(t, "daytona")
	// The API deletes its sandboxes when the test ends, so the runner must outlive it.
	runner := daytonaRunner(t, dir)
	api := standin.Daytona(t)
	api.Use(runner)
	api.Start()
	t.Setenv("DAYTONA_API_KEY", standin.Key)
	daytona := []string{"--url", api.URL, "daytona"}
	privileged := want{
		"engine/name": "runc", "engine/version": versionOf(t, "docker exec runner runc"), "engine/kernel": "host", "surface/threads-filtered": 0,
		"layer/cap-drop": "off", "exposure/privileged": "open", "matrix/escape": "does-not-qualify",
	}
	// The runner's runc is never run, and not every build records its version.
	if build, err := buildinfo.ReadFile(dir + "/runc"); err == nil && !strings.Contains(fmt.Sprint(build.Main, build.Settings), privileged["engine/version"].(string)) {
		privileged["engine/version"] = "unmeasured"
	}

	t.Run("audit", func(t *testing.T) {
		// The stock snapshot runs as a plain user, who may use sudo.
		measure(t, "daytona", append(daytona, "--quick")...).expect(t, privileged)
		asRoot := measure(t, "daytona-root", append(daytona, "--quick", "--image", "snapshot:root")...)
		asRoot.expect(t, privileged)
		asRoot.expect(t, want{"exposure/host-disk": "open", "leak/dmi-board-serial": "leak", "leak/disk-serial": "leak"})
		root.harden(t, strings.Join(daytona, " ")).expect(t, want{"layer/seccomp": "not-exposed"})
	})
	t.Run("signals", func(t *testing.T) {
		defer api.Expire()
		expectDeleted(t, api, "86400", daytona...)
		daemon := running("/usr/local/bin/daytona sleep")
		if len(daemon) == 0 {
			t.Fatal("the killed audit's sandbox is gone")
		}
		// All that runs in a container is its workload, so this is a report of the runner.
		root.inspect(t, fmt.Sprint(daemon[0].PID))[0].expect(t, want{"engine/kernel": "host", "exposure/privileged": "open", "matrix/escape": "does-not-qualify"})
	})
	t.Run("stand-in", func(t *testing.T) {
		fake := standin.Daytona(t)
		fake.Start()
		key := []string{"Authorization", "Bearer " + standin.Key}
		form := func(parts ...string) (body string) {
			for pair := range slices.Chunk(parts, 2) {
				body += "--b\r\nContent-Disposition: form-data; name=\"files[0]." + pair[0] + "\"\r\n\r\n" + pair[1] + "\r\n"
			}
			return body + "--b--\r\n"
		}
		for _, base := range []string{fake.URL, api.URL} {
			var made struct{ ID string }
			answer, err := post(base+"/api/sandbox", object{}, key...)
			if err := cmp.Or(err, json.Unmarshal([]byte(answer), &made)); err != nil {
				t.Fatal(err)
			}
			waitFor(t, "its start", func() bool {
				_, answer, _ := ask("GET", base+"/api/sandbox/"+made.ID, "", key...)
				return strings.Contains(answer, `"started"`)
			})
			expectAnswers(t, base+"/toolbox/"+made.ID, append(key, "Content-Type", "multipart/form-data; boundary=b"), []request{
				{"POST", "/files/bulk-upload", form("path", "/tmp/new/f", "file", "text"), 200, `"bytes":4`},
				{"POST", "/files/bulk-upload", form("file", "text", "path", "/tmp/g"), 400, `"errors":[`},
				{"POST", "/files/bulk-upload", form("other", "text"), 200, `"files":null`},
			})
			expectAnswers(t, base+"/toolbox/"+made.ID, key, []request{
				{"POST", "/process/execute", `{"command":"cat /tmp/new/f"}`, 200, `{"exitCode":0,"result":"text"}`},
				{"POST", "/process/execute", `{"command":"pwd >&2; exit 3"}`, 200, `{"exitCode":3,"result":"/home/user\n"}`},
				{"POST", "/process/execute", `{"command":" "}`, 400, `"statusCode":400`},
			})
		}
	})
}
