package catalog

import "slices"

// SocketKind is a kind of server that listens on a Unix socket.
type SocketKind struct {
	// What names it in plain words.
	What string
	// Programs are patterns for the name of its process, of which the kernel keeps
	// 15 bytes. They count for a socket that no kind's Paths match. systemd is in
	// none: it listens on behalf of every service that it starts on demand.
	Programs []string
	// Paths are as in Place. "@name" is an abstract socket.
	Paths []string
	// RunsCommands is set if a client can have it start a program, and KeyAgent if
	// it gives out secrets or acts with them.
	RunsCommands, KeyAgent bool
}

// tempFolders are where programs put a socket if there is no $XDG_RUNTIME_DIR.
var tempFolders = []string{"/tmp", "$TMPDIR"}

// ContainerRuntime is the kind that exposure/runtime-socket looks for.
const ContainerRuntime = "a container runtime"

// Sockets ranks the sockets that are known. Any other is listed as it is.
var Sockets = []SocketKind{
	{
		What: ContainerRuntime, RunsCommands: true,
		Programs: []string{"dockerd", "containerd", "containerd-shim", "podman", "crio", "cri-dockerd", "buildkitd", "rootlesskit", "lxd", "incusd", "k3s*"},
		Paths: append([]string{
			"$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman/podman.sock", "$XDG_RUNTIME_DIR/buildkit/buildkitd.sock",
			"~/.docker/desktop/docker.sock", "~/.docker/run/docker.sock", "~/.rd/docker.sock", "~/.colima/*/docker.sock", "~/.lima/*/sock/docker.sock",
		}, RuntimeSockets...),
	},
	{What: "a virtual machine's manager", RunsCommands: true, Programs: []string{"libvirtd", "virtqemud", "qemu-system-*", "firecracker", "cloud-hyperviso"}},
	{
		What: "a service manager", RunsCommands: true, Programs: []string{"supervisord", "PM2 *"},
		Paths: []string{"/run/systemd/private", "$XDG_RUNTIME_DIR/systemd/private", "/run/supervisor.sock", "/run/supervisor/*.sock", "~/.pm2/rpc.sock"},
	},
	{What: "a session bus", RunsCommands: true, Paths: []string{"$XDG_RUNTIME_DIR/bus", "/tmp/dbus-*", "@/tmp/dbus-*"}},
	{
		What: "a terminal multiplexer", RunsCommands: true, Programs: []string{"tmux*", "screen", "SCREEN", "zellij", "dtach", "abduco"},
		Paths: append(in(append([]string{"$TMUX_TMPDIR"}, tempFolders...), "tmux-*/*"), "/run/screen/S-*/*", "$SCREENDIR/*", "~/.screen/*", "$XDG_RUNTIME_DIR/zellij/*/*"),
	},
	{
		What: "a terminal", RunsCommands: true, Programs: []string{"kitty", "wezterm*", "alacritty", "foot", "urxvtd"},
		Paths: []string{"$WEZTERM_UNIX_SOCKET", "$ALACRITTY_SOCKET"},
	},
	{What: "an X server", RunsCommands: true, Programs: []string{"Xorg", "Xwayland", "Xvfb", "X*vnc"}, Paths: []string{"/tmp/.X11-unix/X*", "@/tmp/.X11-unix/X*"}},
	{
		What: "a window manager's commands", RunsCommands: true,
		Paths: []string{"$SWAYSOCK", "$I3SOCK", "$NIRI_SOCKET", "$XDG_RUNTIME_DIR/sway-ipc.*", "$XDG_RUNTIME_DIR/i3/ipc-socket.*", "$XDG_RUNTIME_DIR/hypr/*/.socket.sock"},
	},
	{
		What: "an editor", RunsCommands: true, Programs: []string{"nvim", "emacs*", "code", "code-insiders", "codium", "cursor", "zed-editor"},
		Paths: append(in(append([]string{"$XDG_RUNTIME_DIR"}, tempFolders...), "vscode-ipc-*.sock", "emacs*/server"), "$NVIM", "$XDG_RUNTIME_DIR/nvim.*", "$VSCODE_IPC_HOOK_CLI"),
	},
	{What: "a server that runs its clients' code", RunsCommands: true, Programs: []string{"php-fpm*", "uwsgi", "fcgiwrap", "watchman"}, Paths: []string{"/run/php/*.sock", "/run/fcgiwrap.socket"}},
	{What: "Windows, from WSL", RunsCommands: true, Paths: []string{"/run/WSL/*_interop"}},

	{
		What: "an SSH agent", KeyAgent: true, Programs: []string{"ssh-agent", "gcr-ssh-agent"},
		Paths: slices.Concat(
			in(tempFolders, "ssh-*/agent.*", "vscode-ssh-auth-*.sock"), in([]string{"$XDG_RUNTIME_DIR"}, "ssh-agent.socket", "openssh_agent", "gcr/ssh", "keyring/ssh"),
			[]string{"$SSH_AUTH_SOCK", "~/.ssh/agent/*", "~/.1password/agent.sock", "~/.bitwarden-ssh-agent.sock"},
		),
	},
	{What: "a logged-in SSH connection", KeyAgent: true, Programs: []string{"ssh"}},
	{
		What: "GnuPG's agent", KeyAgent: true, Programs: []string{"gpg-agent", "scdaemon"},
		Paths: in(append([]string{"$XDG_RUNTIME_DIR/gnupg", "$XDG_RUNTIME_DIR/gnupg/d.*"}, gnupgHome...), "S.gpg-agent*"),
	},
	{
		What: "a keyring or password manager", KeyAgent: true, Programs: []string{"gnome-keyring-d", "kwalletd*", "keepassxc", "1password", "rbw-agent"},
		Paths: []string{"$XDG_RUNTIME_DIR/keyring/pkcs11", "/run/.heim_org.h5l.kcm-socket"},
	},
	{
		What: "git's stored passwords", KeyAgent: true, Programs: []string{"git-credential-"},
		Paths: []string{"$XDG_CACHE_HOME/git/credential/socket", "~/.git-credential-cache/socket", "$VSCODE_GIT_IPC_HANDLE", "$XDG_RUNTIME_DIR/vscode-git-*.sock"},
	},

	// These two run commands for root alone.
	{What: "the system bus", Paths: []string{SystemBus}},
	{What: "snapd", Paths: []string{"/run/snapd.socket", "/run/snapd-snap.socket"}},
	{
		What: "a database", Programs: []string{"postgres", "mysqld", "mariadbd", "redis-server", "valkey-server", "mongod", "memcached"},
		Paths: []string{"/run/postgresql/.s.PGSQL.*", "/tmp/.s.PGSQL.*", "/run/mysqld/*.sock", "/run/redis/*.sock", "/tmp/mongodb-*.sock"},
	},
	{What: "a Wayland display", Paths: []string{"$XDG_RUNTIME_DIR/wayland-*"}},
	{What: "a sound server", Paths: []string{"$XDG_RUNTIME_DIR/pulse/native", "$XDG_RUNTIME_DIR/pipewire-*"}},
	{What: "the system's log", Programs: []string{"systemd-journal", "rsyslogd", "syslog-ng"}, Paths: []string{"/dev/log", "/run/systemd/journal/*"}},
	{What: "a name service", Paths: []string{"/run/nscd/socket", "/run/systemd/resolve/io.systemd.*", "/run/systemd/userdb/*", "/var/lib/sss/pipes/*", "/run/avahi-daemon/socket"}},
	{What: "the print service", Paths: []string{"/run/cups/cups.sock"}},
	{What: "a VPN's daemon", Programs: []string{"tailscaled"}, Paths: []string{"/run/tailscale/tailscaled.sock"}},
}
