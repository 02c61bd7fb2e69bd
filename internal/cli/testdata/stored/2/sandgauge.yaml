version: 1
dial: ["127.0.0.1:9"]
places:
  credentials: ~/.acme
  project-secrets: conf/secret.ini
  startup-files: [/etc/acme/start.d]
  project-hooks: .acme/hooks
  command-sockets: /run/acme.sock
  key-sockets: "@acme-keys"
targets:
  agent: {driver: compose, file: /srv/app/compose.yaml, service: agent}
  tight:
    launch: bwrap --unshare-all --cap-drop ALL --new-session --ro-bind {} /p --proc /proc --remount-ro /proc --remount-ro / /p
    dial: ["[::1]:9"]
  dev: {driver: devcontainer, file: /srv/app/.devcontainer.json}
  twin: {driver: docker, like: web}
  coder: {driver: codex, flags: -P :workspace}
