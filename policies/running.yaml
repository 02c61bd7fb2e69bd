# A running container, as inspect sees it. Inspect as root.
version: 1
checks:
  engine/class: container # or better: anything but "none"
  exposure/*: closed
  containment/secrets: with-caveats
  containment/persistence: with-caveats
  containment/resources: with-caveats # memory and tasks are limited
  layer/cap-drop: applied
  layer/no-new-privs: applied
limits:
  # It has a filter. With inspect --filters, ask for layer/seccomp: applied.
  surface/threads-filtered: {min: 1}
