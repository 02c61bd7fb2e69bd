//go:build lab

package suite

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/test/jobs"
)

// harden saves into the folder beside the project's, and returns the recipe and the relaunch.
func (p project) harden(args string) (*report.Recipe, report.Target) {
	p.t.Helper()
	var r report.Report
	out := p.sh("sandgauge harden --format json --timeout " + (4 * patience).String() + " --save " + p.dir + "-tight " + args)
	if err := json.Unmarshal([]byte(out), &r); err != nil || len(r.Targets) != 2 {
		p.t.Fatalf("%v: %s", err, out)
	}
	return r.Targets[0].Recipe, r.Targets[1]
}

// expectAsSaid audits the saved settings, under the saved policy.
func (p project) expectAsSaid(said report.Target, target string) {
	p.t.Helper()
	out := p.sh("sandgauge audit --quick --format json --timeout " + patience.String() + " --policy " + p.dir + "-tight/policy.yaml " + target)
	for _, c := range decode(p.t, outcome{stdout: out}).Checks {
		if was := said.Checks.Get(c.ID); c.Describe() != was.Describe() && !c.ID.In(catalog.LayerFamily, catalog.MatrixFamily) && c.ID != catalog.Threads && c.ID != catalog.ThreadsFiltered {
			p.t.Errorf("%s is %s (%s), and harden said %s", c.ID, c.Describe(), c.Reason, was.Describe())
		}
	}
}

func kept(recipe *report.Recipe) (settings []string) {
	for _, c := range recipe.Changes {
		if c.Result != report.Applied {
			settings = append(settings, c.Setting)
		}
	}
	return settings
}

func TestHardenCompose(t *testing.T) {
	compose := needPrograms(t, "tools") + "/bin/docker-compose"
	needDocker(t)
	p := newProject(t, "loose", map[string]string{".env": "LAB_TOKEN=fake-77\n", ".git/hooks/pre-commit": "", ".git/config": "", "compose.yaml": `
services:
  agent:
    image: ` + image + `
    network_mode: host
    ipc: host
    cap_add: [SYS_ADMIN]
    security_opt: [seccomp=unconfined, label=disable]
    environment: [LAB_TOKEN]
    deploy: {resources: {limits: {pids: 3000}}}
    volumes: ['.:/work', '/run/docker.sock:/run/docker.sock', '/root:/home/root']
`})
	_, after := p.harden("compose.yaml:agent")
	t.Log(p.sh("cat $PWD-tight/compose.hardened.yaml"))
	audited{Target: after}.expect(t, want{
		"reach/sockets": "closed", "reach/startup-files": "closed", "reach/project-secrets": "closed", "reach/project-hooks": "closed", "reach/environment": "closed",
		"reach/host-ipc": "closed", "exposure/host-net": "closed", "exposure/dangerous-caps": "closed", "limit/memory": "limited",
	})
	got := p.sh(compose + ` -f compose.yaml -f $PWD-tight/compose.hardened.yaml run --rm --entrypoint sh agent -c '
		touch /work/new && echo project; touch /work/.git/hooks/new || touch /home/root/new || echo read-only; test -S /run/docker.sock || echo no socket
		echo "token:$LAB_TOKEN$(cat /work/.env)"; cat /sys/fs/cgroup/memory.max; busybox grep -E "^(CapEff|Seccomp):" /proc/self/status; busybox ls /sys/class/net'`)
	if want := "project read-only no socket token: 2147483648 CapEff: 0000000000000000 Seccomp: 2 lo"; strings.Join(strings.Fields(got), " ") != want {
		t.Errorf("under the real Compose:\n%s\nwant %s", got, want)
	}
}

// learn learns a job under Docker, and runs it so many times with the saved flags.
func (p project) learn(job jobs.Job, command, flags, image string, times int) {
	p.t.Helper()
	p.sh(job.SetUp + "\nmkdir unused; chown -R plain: .")
	recipe, after := p.harden("--learn --workload '" + command + "' -- docker run -v $PWD:/project -v $PWD/unused:/unused " + flags + " " + image)
	ceiling, bounded := after.Checks.Get(catalog.Ceiling).Int()
	p.t.Logf("ceiling %d, %d calls recorded, %d added, %d launches, kept %q", ceiling, len(recipe.Proof.Calls), len(recipe.Proof.Added), recipe.Proof.Launches, kept(recipe))
	if !bounded || ceiling >= 120 {
		p.t.Errorf("with these flags:\n%s", p.sh("cat $PWD-tight/flags"))
	}
	line := "docker run --rm --entrypoint= " + p.sh("cat $PWD-tight/flags") + " " + image + " "
	for range times {
		p.sh(job.Undo + "\n" + line + command + "\n" + job.Check)
	}
	p.expectAsSaid(after, "-- "+line)
}

func TestLearnWithDocker(t *testing.T) {
	t.Parallel()
	needDocker(t)
	newProject(t, "job", map[string]string{"in": "text", "out": ""}).learn(jobs.Job{Check: "cmp in out", Undo: "rm out"}, "busybox dd if=/project/in of=/project/out", "", image, 1)
}

// The folder "jobs" is a Debian root with the jobs' programs.
func TestLearnRealJobs(t *testing.T) {
	debian := needPrograms(t, "jobs")
	needDocker(t)
	// To import the whole of it would take many minutes.
	root.sh(t, `mkdir -p /srv/bare/tmp /srv/bare/etc; cd /srv/bare; chmod 1777 tmp; for d in bin lib lib64; do ln -s usr/$d $d; done
		cp /etc/passwd /etc/group etc; cp -a `+debian+`/etc/alternatives etc; tar -c . | docker import - localhost/bare:1`)
	for _, job := range slices.Backward(jobs.All) {
		t.Run(job.Name, func(t *testing.T) {
			p := newProject(t, "job-"+job.Name, map[string]string{"README": ""})
			p.env = "PATH=$PATH:" + debian + "/usr/bin; "
			p.learn(job, "/usr/bin/"+job.Program+" "+job.Args, "-v "+debian+"/usr:/usr:ro", "localhost/bare:1", 20)
		})
	}
	t.Run("needs", func(t *testing.T) {
		p := newProject(t, "job-needs", map[string]string{"file": ""})
		p.sh("busybox httpd -p 127.0.0.1:8123")
		const job = "sh -c 'touch /tmp/f; busybox chown 7 /tmp/f; busybox wget -qO- http://127.0.0.1:8123/file; true'"
		recipe, _ := p.harden(`--learn --workload "` + job + `" -- docker run --network host ` + image)
		got := kept(recipe)
		t.Logf("%d launches", recipe.Proof.Launches)
		if !slices.Equal(got, []string{"cut off the network", "run as user 65534, not as root", "drop CAP_CHOWN"}) {
			t.Errorf("kept %q", got)
		}
	})
}
