id: SAMPLE-1
aliases: [CVE-2026-99901]
engine: crun
class: Escape
extent: limited
disclosed: 2026-12-01
summary: A made-up flaw.
fixed: [1.30.1]
wont-fix: [ubuntu:24.04]
---
- {id: SAMPLE-2, engine: bubblewrap, class: HostLeak, disclosed: 2026-12-02, affected: ">=0.8.0, <0.8.2; =0.9.0"}
- {id: CVE-2024-45310, withdrawn: true}
