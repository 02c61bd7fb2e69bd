# What these sandboxes were like on 2026-12-25. It records their weak spots too:
# delete each exception as you mend it.
version: 1
targets:
  bwrap:
    matrix:
      escape: with-caveats
      recon: does-not-qualify
    checks:
      engine/class: container
      engine/kernel: host
      exposure/*: closed
      primitive/*: denied
      primitive/unprivileged_userns_clone: reachable
      leak/*: virtualized
      leak/meminfo-total: leak
      leak/loadavg: leak
      leak/uptime: leak
      leak/kernel-version: leak
      leak/cpuid-brand: leak
      layer/*: applied
      layer/apparmor: any  # this host lacks it
      layer/selinux: any  # this host lacks it
      layer/user-ns: any  # off
      layer/pids-max: any  # off
    limits:
      surface/primitives: 1
      surface/devices: 0
      surface/ioctls: 0
      leakage/count: 4
      leakage/extra: 1
      fuzzing/tier: 3
      fuzzing/structurally-unmeasured: 0
