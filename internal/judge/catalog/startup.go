package catalog

import "slices"

// StartupFiles are what the host runs or trusts without being asked. To make one
// that is not there is as good as to change one that is.
var StartupFiles = slices.Concat(userStartup, toolStartup, systemStartup)

var userStartup = []Place{
	{What: "shell start-up files", Paths: slices.Concat(
		[]string{"~/.profile", "~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases", "~/.bashrc.d", "~/.bash_completion"},
		[]string{"$XDG_DATA_HOME/bash-completion/completions", "$BASH_ENV", "~/.kshrc", "~/.mkshrc", "~/.cshrc", "~/.tcshrc", "~/.login", "~/.logout"},
		in(zshHome, ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"), []string{"~/.oh-my-zsh"},
		in([]string{"$XDG_CONFIG_HOME/fish"}, "config.fish", "conf.d", "functions", "completions"), []string{"$XDG_DATA_HOME/fish/vendor_conf.d"},
		in([]string{"$XDG_CONFIG_HOME"}, "nushell/config.nu", "nushell/env.nu", "nushell/autoload", "elvish/rc.elv", "xonsh/rc.xsh", "powershell/*profile.ps1"), []string{"~/.xonshrc"},
	)},
	{What: "files that shell start-up commonly runs", Paths: append(in(cargoHome, "env"),
		"~/.nvm/nvm.sh", "$NVM_DIR/nvm.sh", "~/.sdkman/bin", "$XDG_CONFIG_HOME/direnv", "~/.direnvrc", "$XDG_CONFIG_HOME/mise/config.toml", "$XDG_CONFIG_HOME/starship.toml",
	)},
	{What: "the session's variables", Paths: []string{"~/.pam_environment", "$XDG_CONFIG_HOME/environment.d"}},
	{What: "who may log in over SSH", Paths: []string{"~/.ssh/authorized_keys", "~/.ssh/authorized_keys2", "~/.ssh/rc", "~/.k5login"}},
	{What: "SSH's settings", Paths: []string{"~/.ssh/config", "~/.ssh/config.d"}},
	{What: "a folder on PATH", Paths: append(in(cargoHome, "bin"), "$PATH", "~/bin", "~/.local/bin")},
	{What: "a user's services", Paths: []string{
		"$XDG_CONFIG_HOME/systemd/user", "$XDG_CONFIG_HOME/systemd/user.control", "$XDG_DATA_HOME/systemd/user", "$XDG_RUNTIME_DIR/systemd/user",
		"$XDG_CONFIG_HOME/containers/systemd", "$XDG_DATA_HOME/dbus-1/services",
	}},
	{What: "the desktop's start-up", Paths: slices.Concat(
		[]string{"~/.xinitrc", "~/.xsession", "~/.xsessionrc", "~/.xprofile", "$XDG_DATA_HOME/applications", "$XDG_DATA_HOME/gnome-shell/extensions"},
		in([]string{"$XDG_CONFIG_HOME"}, "autostart", "plasma-workspace/env", "i3/config", "sway/config", "hypr/hyprland.conf"),
	)},
	{What: "a terminal's settings", Paths: append(
		in([]string{"$XDG_CONFIG_HOME"}, "tmux/tmux.conf", "kitty/kitty.conf", "alacritty/alacritty.toml", "wezterm/wezterm.lua", "ghostty/config"),
		"~/.tmux.conf", "~/.screenrc", "~/.wezterm.lua",
	)},
}

// toolStartup lists settings that can name a program for a tool to run.
var toolStartup = []Place{
	{What: "git's settings", Paths: append([]string{"$GIT_TEMPLATE_DIR", "$XDG_CONFIG_HOME/gh/config.yml", "~/.hgrc"}, gitSettings...)},
	{What: "an editor's settings", Paths: slices.Concat(
		[]string{"~/.vimrc", "~/.vim", "$XDG_CONFIG_HOME/nvim", "$XDG_DATA_HOME/nvim/site", "$XDG_DATA_HOME/nvim/lazy", "~/.emacs", "~/.emacs.d/init.el", "$XDG_CONFIG_HOME/emacs/init.el"},
		in(vsCodeUser, "settings.json", "tasks.json", "mcp.json"),
		[]string{"~/.vscode/extensions", "~/.vscode-server/extensions", "~/.cursor/extensions", "$XDG_CONFIG_HOME/zed/settings.json", "$XDG_DATA_HOME/JetBrains"},
	)},
	{What: "Claude Code's settings", Paths: append(in(claudeHome, "settings.json", "hooks", "plugins", "commands", "agents", "skills"),
		"~/.claude.json", "$CLAUDE_CONFIG_DIR/.claude.json", "/etc/claude-code",
	)},
	{What: "Codex's settings", Paths: append(in(codexHome, "config.toml", "*.config.toml", "hooks.json", "rules"), "/etc/codex")},
	{What: "Gemini CLI's settings", Paths: append(
		in(geminiHome, "settings.json", "extensions", "commands", "policies", "antigravity-cli/settings.json", "config/hooks.json", "config/mcp_config.json"), "/etc/gemini-cli",
	)},
	{What: "a coding agent's settings", Paths: []string{
		"~/.srt-settings.json", "~/.cursor/mcp.json", "~/.cursor/hooks.json", "~/.copilot/mcp-config.json", "~/.codeium/windsurf/mcp_config.json", "~/.qwen/settings.json",
		"$XDG_CONFIG_HOME/opencode", "$XDG_CONFIG_HOME/amp/settings.json", "$XDG_CONFIG_HOME/goose/config.yaml", "~/.continue/config.*", "~/.aider.conf.yml",
	}},
	{What: "what an interpreter loads at its start", Paths: []string{
		"~/.local/lib/python3*/site-packages", "$PYTHONSTARTUP", "$PYTHONPATH", "~/.ipython/profile_default/startup", "~/.Rprofile", "~/.irbrc", "~/.gdbinit", "~/.psqlrc",
		"$LD_LIBRARY_PATH", "$LD_PRELOAD",
	}},
	{What: "a build tool's settings", Paths: slices.Concat(npmSettings, pipSettings,
		in(cargoHome, "config", "config.toml"), in(gradleHome, "init.gradle", "init.gradle.kts", "init.d"), []string{"~/.mavenrc", "~/.bazelrc", "$XDG_CONFIG_HOME/go/env"},
	)},
	{What: "settings that name a credential helper", Paths: slices.Concat(
		in(dockerHome, "config.json", "cli-plugins"), in(gnupgHome, "gpg.conf", "gpg-agent.conf"),
		[]string{"~/.kube/config", "$KUBECONFIG", "~/.aws/config", "$AWS_CONFIG_FILE", "$XDG_CONFIG_HOME/containers/containers.conf"},
	)},
}

var systemStartup = []Place{
	{What: "shell start-up files", Paths: []string{
		"/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/bashrc", "/etc/bash_completion.d", "/etc/zsh", "/etc/zshenv", "/etc/zshrc", "/etc/fish", "/etc/csh.cshrc",
		"/etc/environment", "/etc/update-motd.d", "/etc/skel",
	}},
	{What: "scheduled jobs", Paths: []string{
		"/etc/crontab", "/etc/anacrontab", "/etc/cron.d", "/etc/cron.hourly", "/etc/cron.daily", "/etc/cron.weekly", "/etc/cron.monthly", "/etc/periodic",
		"/var/spool/cron", "/var/spool/at", "/etc/logrotate.d",
	}},
	{What: "the system's services", Paths: []string{
		"/etc/systemd", "/run/systemd/system", "/run/systemd/transient", "/usr/lib/systemd", "/usr/local/lib/systemd", "/etc/init.d", "/etc/rc.local", "/etc/default", "/etc/sysconfig",
		"/etc/containers/systemd", "/etc/supervisor", "/etc/xdg/autostart", "/etc/X11/Xsession.d", "/etc/NetworkManager/dispatcher.d", "/var/lib/cloud/scripts",
	}},
	{What: "accounts and their rights", Paths: []string{
		"/etc/passwd", "/etc/shadow", "/etc/group", "/etc/sudoers", "/etc/sudoers.d", "/etc/doas.conf", "/etc/pam.d", "/etc/polkit-1", "/etc/nsswitch.conf",
	}},
	{What: "SSH's settings", Paths: []string{"/etc/ssh"}},
	{What: "the system's programs and libraries", Paths: []string{
		"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/lib", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/lib",
		"/etc/ld.so.preload", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/ld.so.cache", "/etc/alternatives",
	}},
	{What: "the kernel and its helpers", Paths: []string{
		"/boot", "/etc/modprobe.d", "/etc/modules-load.d", "/etc/sysctl.conf", "/etc/sysctl.d", "/etc/udev/rules.d", "/run/udev/rules.d", "/etc/binfmt.d", "/etc/tmpfiles.d",
	}},
	{What: "the package manager's settings", Paths: []string{"/etc/apt", "/etc/dpkg", "/var/lib/dpkg/info", "/etc/dnf", "/etc/yum.repos.d", "/etc/apk", "/etc/pacman.d"}},
	{What: "trusted certificates", Paths: []string{"/etc/ssl/certs", "/usr/local/share/ca-certificates", "/etc/pki/ca-trust"}},
	{What: "a container runtime's settings", Paths: []string{
		"/etc/docker/daemon.json", "/etc/containerd", "/etc/containers", "/etc/cni", "/opt/cni/bin", "/etc/kubernetes/manifests", "/var/lib/rancher/*/server/manifests",
	}},
}

// ProjectHooks are what a project has that runs unasked on the host: when it is
// opened, entered or committed to. What a user starts on purpose, such as a
// Makefile, is not among them. Only one that exists counts.
var ProjectHooks = []Place{
	{What: "git's hooks", Paths: []string{"./.git/hooks", "./.git/modules/*/hooks", "./.husky", "./.githooks", "./.pre-commit-config.yaml", "./lefthook.yml", "./.lefthook.yml"}},
	// A file in .git can point git at other settings, and a worktree's .git is such a file.
	{What: "the repository's settings", Paths: []string{"./.git", "./.git/config", "./.git/config.worktree", "./.git/modules/*/config", "./.hg/hgrc"}},
	{What: "an editor's tasks and settings", Paths: []string{
		"./.vscode/tasks.json", "./.vscode/settings.json", "./.vscode/mcp.json", "./*.code-workspace", "./.idea/workspace.xml", "./.idea/startup.xml", "./.idea/watcherTasks.xml",
		"./.zed/settings.json", "./.nvim.lua", "./.exrc", "./.dir-locals.el",
	}},
	{What: "what a shell runs on entering the folder", Paths: []string{"./.envrc", "./.direnv", "./mise.toml", "./.mise.toml", "./mise.local.toml"}},
	// Its initializeCommand runs on the host, and its mounts are the next sandbox's.
	{What: "the dev container's settings", Paths: []string{"./.devcontainer.json", "./.devcontainer/devcontainer.json", "./.devcontainer/*/devcontainer.json"}},
	{What: "a coding agent's settings", Paths: []string{
		"./.claude/settings.json", "./.claude/settings.local.json", "./.claude/hooks", "./.mcp.json", "./.codex/config.toml", "./.codex/hooks.json", "./.codex/rules",
		"./.gemini/settings.json", "./.qwen/settings.json", "./.agents/hooks.json", "./.agents/mcp_config.json", "./.cursor/mcp.json", "./.cursor/hooks.json",
		"./opencode.json", "./opencode.jsonc", "./.opencode/plugin*", "./.aider.conf.yml", "./.github/hooks", "./.kiro/hooks", "./.kiro/settings/mcp.json",
	}},
}
