version: 1
targets:
  line:
    launch: bwrap --unshare-all --ro-bind {} /p --proc /proc '/p'
    timeout: 90s
  list:
    launch: [unshare, --user, {}]
  patched: {driver: runc, path: /opt/runc, flags: [--debug], patch: /etc/agent/patch.json}
  guest: {driver: qemu, kernel: /boot/guest, flags: -sandbox on}
  jailed: {driver: firecracker, jailer: jailer --uid 123 --gid 100}
  container: {driver: docker, image: "agent:1", runtime: runsc, flags: --cap-drop=ALL}
  pod: {driver: kubernetes, runtime-class: gvisor, namespace: agents, manifest: /etc/agent/pod.yaml, container: agent}
  product:
    driver: daytona
    url: https://daytona.example/api
    sandbox-url: https://proxy.daytona.example/toolbox
    ca: /etc/agent/ca.pem
    readings: /etc/agent/node.json
