# Starts a cluster of one node, all of it on loopback. It runs in /run/kube,
# which holds key.pem, cert.pem and the images. It has a containerd of its own,
# which dockerd must not find.
mkdir -p /opt/kube cni
mount -o ro /dev/vdc /opt/kube
ln -s /opt/kube/kubectl /usr/local/bin/kubectl
# Collecting garbage is slow under emulation, and there is memory to spare.
export GOGC=400
restarts=0
start() {
  setsid "$@" >"${1##*/}.log" 2>&1 </dev/null &
  echo $! >>pids
}

cat >tokens <<END
admin,admin,admin,system:masters
auditor,auditor,auditor
END
for user in admin auditor; do
  cat >$user.conf <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
 "clusters": [{"name": "lab", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": "$PWD/cert.pem"}}],
 "users": [{"name": "$user", "user": {"token": "$user"}}],
 "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "$user"}}]}
END
done

start /opt/kube/etcd --data-dir etcd --unsafe-no-fsync --heartbeat-interval 1000 --election-timeout 10000
apiserver() { start /opt/kube/kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
  --advertise-address "$address" --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
  --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens --authorization-mode RBAC \
  --service-account-issuer lab --service-account-key-file cert.pem --service-account-signing-key-file key.pem \
  --allow-privileged --kubelet-preferred-address-types Hostname --enable-priority-and-fairness=false; apiserver=$!; }
apiserver

# The handler runsc does not start: Debian has no shim for it. The handler gvisor
# needs the folder of programs.
cat >containerd.toml <<END
version = 2
root = "/var/lib/kube-containerd"
state = "$PWD/containerd"
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = { runtime_type = "io.containerd.runc.v2" }
crun = { runtime_type = "io.containerd.runc.v2", options = { BinaryName = "/usr/bin/crun" } }
runsc = { runtime_type = "io.containerd.runsc.v1" }
gvisor = { runtime_type = "io.containerd.runsc.v1", runtime_path = "/opt/programs/gvisor/containerd-shim-runsc-v1", options = { TypeUrl = "io.containerd.runsc.v1.options", ConfigPath = "/etc/docker/gvisor.toml" } }
END
cat >cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
END
start containerd --config containerd.toml
ctr --address "$PWD/containerd.sock" --connect-timeout 5m --namespace k8s.io images import pause.tar

# Under emulation, asking with kubectl would take a third of the machine.
until grep -q 'created PriorityClass' kube-apiserver.log && [ "$(KUBECONFIG=admin.conf kubectl get --raw /readyz)" = ok ]; do
  # It gives up if one step of its start takes a minute, as on a busy machine.
  kill -0 $apiserver || { [ $((restarts += 1)) -le 2 ] && apiserver; } || exit
  sleep 5
done
echo "127.0.0.1 node-a" >>/etc/hosts
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: $PWD/cert.pem
tlsPrivateKeyFile: $PWD/key.pem
containerRuntimeEndpoint: unix://$PWD/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
runtimeRequestTimeout: 5m
END
start /opt/kube/kubelet --config kubelet.yaml --kubeconfig admin.conf --hostname-override node-a --node-ip "$address" \
  --node-labels pool=blue --housekeeping-interval 5m
start /opt/kube/kube-controller-manager --kubeconfig admin.conf --leader-elect=false --secure-port 0 \
  --controllers job-controller,garbage-collector-controller,ttl-after-finished-controller,serviceaccount-controller
start /opt/kube/kube-scheduler --kubeconfig admin.conf --leader-elect=false --secure-port 0
