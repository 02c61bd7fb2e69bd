version: 1
checks:
  containment/secrets: with-caveats
  reach/*: closed
  reach/internet: routed
  limit/memory: limited
  feature/io-uring: closed
  kernel-cve/*: unreachable
  stack-cve/*: not-affected
  protection/read-only-system: applied
limits:
  limit/memory: 512
  grant/writable: 1
waivers:
  - check: reach/project-secrets
    target: agent
    reason: The agent needs the project's token.
    expires: 2027-03-31
