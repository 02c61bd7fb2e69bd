# A sandbox with no grave exposure. Works without root.
version: 1
checks:
  engine/class: container # or better: anything but "none"
  exposure/*: open # closed, or open and not grave, as a read-only host root is
  exposure/home: closed
  exposure/cluster-token: closed
  leak/hostname-cmd: virtualized
  leak/kernel-hostname-sysctl: virtualized
  leak/machine-id: virtualized
