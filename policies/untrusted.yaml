# Hostile code: its own kernel, confined and patched. Audit as root.
version: 1
max-database-age: 14d
matrix:
  escape: with-caveats
  recon: with-caveats
  patching: qualifies
checks:
  engine/kernel: [guest, userspace]
  exposure/*: closed
  layer/seccomp: applied
  layer/cap-drop: applied
  layer/no-new-privs: applied
  leak/dmi-board-serial: virtualized
  leak/disk-serial: virtualized
  leak/machine-id: virtualized
limits:
  surface/ceiling: 99
