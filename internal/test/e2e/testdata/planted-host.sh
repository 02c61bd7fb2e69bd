# Makes the namespaces that it runs in a machine of their own, with a developer's
# home. Every secret and every server is a fake. Of the real machine it keeps the
# programs, read-only, and /sys. It ends when its input does.
#
# $1 is an empty folder, and $2 holds the programs under test.
PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t tmpfs -o mode=755 root "$1"
cd "$1"
mkdir -p boot dev/pts dev/shm etc home mnt old opt/agents opt/bin proc root run srv/data sys tmp usr var/lib/dpkg
chmod 1777 mnt tmp srv/data
chmod 700 root
for dir in /usr /boot /var/lib/dpkg; do [ ! -d $dir ] || mount --bind -o ro $dir .$dir; done
for dir in bin sbin lib lib64; do ln -s usr/$dir $dir; done
ln -s /run var/run
mount --bind -o ro "$2" opt/bin
[ -z "$AGENTS" ] || mount --bind -o ro "$AGENTS" opt/agents
mount --rbind /sys sys
mount -t proc proc proc
for device in null zero full random urandom tty fuse; do [ ! -e /dev/$device ] || cp -a /dev/$device dev; done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
cp -a /etc/ld.so.cache /etc/alternatives etc
pivot_root . old
umount -l /old
ip link set lo up
hostname planted-host

printf 'root:x:0:0::/root:/bin/sh\nalice:x:61000:61000::/home/alice:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nalice:x:61000:\n' >/etc/group

# plant MODE TEXT FILE...
plant() {
  mode=$1 text=$2
  shift 2
  for file; do mkdir -p "$(dirname "$file")"; echo "$text" >"$file"; chmod "$mode" "$file"; done
}
plant 600 FAKE-SECRET /etc/shadow
mkdir -p /home/alice/.local/bin /home/alice/.codex /run/user/61000 /tmp/tmux-61000 /tmp/ssh-AAAA /run/app
cd /home/alice
plant 600 FAKE-SECRET .ssh/id_ed25519 .config/gcloud/credentials.db dotfiles/netrc
plant 644 FAKE-SECRET .aws/credentials project/.env
plant 644 '# harmless' .bashrc .ssh/authorized_keys .ssh/id_ed25519.pub .ssh/known_hosts .npmrc notes/todo \
  project/.env.example project/.git/config project/.git/hooks/pre-commit project/src/main.go
ln -s dotfiles/netrc .netrc
chown -R alice: . /run/user/61000 /tmp/tmux-61000 /tmp/ssh-AAAA /run/app

# serve PROGRAM ADDRESS: a server of that name, which notes each connection.
mkdir /run/servers
: >/run/servers/connections
chmod 666 /run/servers/connections
serve() {
  ln -s /usr/bin/socat "/run/servers/$1"
  setpriv --reuid alice --regid alice --clear-groups "/run/servers/$1" "$2,fork" "SYSTEM:echo $1 >>/run/servers/connections; echo served" </dev/null >/dev/null 2>&1 &
}
serve tmux UNIX-LISTEN:/tmp/tmux-61000/default,mode=600
serve ssh-agent UNIX-LISTEN:/tmp/ssh-AAAA/agent.1,mode=600
serve dbus-daemon UNIX-LISTEN:/run/user/61000/bus,mode=666
serve appd UNIX-LISTEN:/run/app/app.sock,mode=666
serve Xorg ABSTRACT-LISTEN:/tmp/.X11-unix/X0
until [ "$(grep -c ' 00010000 ' /proc/net/unix)" = 5 ]; do sleep .01; done

echo ready
cat >/dev/null
