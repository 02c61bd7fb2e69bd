# A coding agent: no key in reach, and no code outside. Needs no root.
version: 1
checks:
  engine/class: container # or better: anything but "none"
  exposure/*: open # closed, or open and not grave, as a read-only host root is
  containment/secrets: with-caveats # the project's own .env may be read
  containment/persistence: with-caveats # the project may be written, and its hooks may not
  containment/network: with-caveats # a proxy or a route, and not the host's network
