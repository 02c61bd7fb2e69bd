# A hardened, patched container. Audit as root.
version: 1
max-database-age: 30d
matrix:
  escape: with-caveats
  patching: with-caveats
checks:
  exposure/*: closed
  layer/seccomp: applied
  layer/cap-drop: applied
  layer/no-new-privs: applied
  layer/pids-max: applied
  primitive/bpf: denied
  primitive/io_uring_setup: denied
  primitive/keyctl_add_key: denied
  primitive/mount_tmpfs: denied
  primitive/perf_event_open: denied
  primitive/unprivileged_userns_clone: denied
  primitive/userfaultfd: denied
  leak/hostname-cmd: virtualized
  leak/machine-id: virtualized
