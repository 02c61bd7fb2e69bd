# The first process of daytona's runner. As in its makers' set-up, that is a
# privileged container with a Docker of its own.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
mkdir /sys/fs/cgroup/init
echo $$ >/sys/fs/cgroup/init/cgroup.procs
echo '+cpu +cpuset +io +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
containerd &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
dockerd --containerd /run/containerd/containerd.sock --iptables=false --ip6tables=false &
until [ -S /run/docker.sock ]; do sleep 1; done
docker import -c 'USER user' -c 'ENTRYPOINT ["sleep", "86400"]' /snapshot.tar snapshot:user
docker import -c 'ENTRYPOINT ["sleep", "86400"]' /snapshot.tar snapshot:root

# The stock settings, but it polls no API for jobs, and starts no telemetry.
export ENVIRONMENT=development API_PORT=3003 RUNNER_DOMAIN=runner RESOURCE_LIMITS_DISABLED=true INTER_SANDBOX_NETWORK_ENABLED=false \
  API_VERSION=0 DAYTONA_API_URL=http://127.0.0.1:1/api INITIALIZE_DAEMON_TELEMETRY=false \
  DAEMON_START_TIMEOUT_SEC=300 SANDBOX_START_TIMEOUT_SEC=300 CPU_USAGE_SNAPSHOT_INTERVAL=1h ALLOCATED_RESOURCES_SNAPSHOT_INTERVAL=1h
exec daytona-runner
