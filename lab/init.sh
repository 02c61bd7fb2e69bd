# The lab host's first process. It sets up what systemd would, plants the
# identifiers that QEMU cannot, and runs the job on the second serial line.
# The tests start the daemons that they need.
. /lab/settings
export PATH=/lab:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root
trap 'busybox reboot -f' EXIT
set -e

chown -R 0:0 /lab
chmod -R 755 /lab
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
mount -t securityfs securityfs /sys/kernel/security
mount -t tracefs tracefs /sys/kernel/tracing
mkdir -p /dev/shm /dev/pts /run/user/1000 /etc/docker /etc/containers
mount -t tmpfs tmpfs /dev/shm
mountpoint -q /dev/pts || mount -t devpts devpts /dev/pts
mount -o remount,exec,size=25% /run
mount --make-rshared /
chown plain: /run/user/1000
chmod 700 /run/user/1000
echo '+cpu +cpuset +io +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
modprobe -a overlay tun fuse veth kvm_amd nvme
# As udev would.
groupadd -f kvm
chgrp kvm /dev/kvm
chmod 660 /dev/kvm
if programs=$(blkid -L programs); then
  mount --mkdir -o ro "$programs" /opt/programs
fi

hostname "$host_name"
echo "$host_name" >/etc/hostname
echo "127.0.0.1 localhost $host_name" >/etc/hosts
echo "$machine_id" >/etc/machine-id
: >/etc/resolv.conf
# There is no network card. Both ends of this link are inside the machine.
ip -batch - <<END
link set lo up
link add planted0 type veth peer name planted1
address add $address/24 dev planted0
link set planted0 up
link set planted1 up
END

gvisor=/opt/programs/gvisor current=
if [ -d $gvisor ]; then
  echo "binary_name = '$gvisor/runsc'" >/etc/docker/gvisor.toml # for the cluster's shim
  current='"gvisor": {"path": "'$gvisor'/runsc"},'
fi
cat >/etc/docker/daemon.json <<END
{"bridge": "none", "iptables": false, "ip6tables": false, "runtimes": {$current
  "crun": {"path": "/usr/bin/crun"},
  "runsc": {"path": "/usr/bin/runsc", "runtimeArgs": ["--network=none"]}}}
END
cat >/etc/containers/containers.conf <<END
[containers]
netns = "none"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END

cd /root
status=0
"$@" </dev/ttyS1 >/dev/ttyS1 2>&1 || status=$?
echo "lab: the job ended with status $status" >/dev/ttyS1
