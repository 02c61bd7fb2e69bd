version: 1
max-database-age: 30d
engine: [gvisor, {name: runc, min-version: 1.2.8}]
matrix:
  escape: with-caveats
  recon: qualifies
checks:
  engine/kernel: [guest, userspace]
  exposure/*: closed
  exposure/host-net: any
  layer/seccomp: applied
  leak/dmi-*: virtualized
limits:
  surface/ceiling: 99
  layer/pids-max: {min: 64, max: 1024}
targets:
  dock*:
    engine: runc
    matrix: {recon: does-not-qualify}
    checks: {engine/kernel: any}
    limits: {leakage/count: 20}
  staging:
    optional: true
    checks: {cve/*: not-affected}
waivers:
  - check: [leak/dmi-product-name, matrix/recon]
    target: runsc
    reason: gVisor passes on the product's name.
    expires: 2027-03-31
  - check: layer/pids-max
    reason: This one has run out.
    expires: 2026-01-31
