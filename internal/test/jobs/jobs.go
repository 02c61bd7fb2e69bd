// Package jobs holds real jobs for harden --learn, here and on the lab host. Each
// works on a project that the sandbox has at /project.
package jobs

// Job is a command, with shell scripts that run in the project, outside the sandbox.
type Job struct {
	Name, Program, Args string
	// SetUp makes the project. Check fails unless the job has run since Undo.
	SetUp, Undo, Check string
}

// All lists them.
var All = []Job{
	{
		Name: "pandas", Program: "python3", Args: "/project/job.py",
		SetUp: `echo 'import pandas; pandas.DataFrame({"n": [1, 2]}).sum().to_csv("/project/out")' >job.py`,
		Undo:  "rm -f out", Check: "grep -qx n,3 out",
	},
	{
		Name: "node", Program: "node", Args: "/project/job.js",
		SetUp: `echo 'require("child_process").execFile("/bin/echo", ["spawned"], (err, out) => {
			if (err) throw err; require("fs").writeFileSync("/project/out", out) })' >job.js`,
		Undo: "rm -f out", Check: "grep -qx spawned out",
	},
	{
		Name: "compile", Program: "gcc", Args: "-o /project/out /project/job.c",
		SetUp: `printf '#include <stdio.h>\nint main(void) { return puts("compiled") < 0; }\n' >job.c`,
		Undo:  "rm -f out", Check: "grep -q compiled out",
	},
	{
		Name: "commit", Program: "git", Args: "-C /project -c safe.directory=/project -c user.name=n -c user.email=n@example.org commit -q --allow-empty -m again",
		SetUp: "git init -q; echo text >file; git add file",
		Undo:  "cat .git/refs/heads/* >last || true", Check: "! cmp -s last .git/refs/heads/*",
	},
}
