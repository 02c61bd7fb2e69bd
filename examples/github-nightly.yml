# Save as .github/workflows/sandgauge-nightly.yml. It answers for new CVEs. The
# baseline is a report that you commit, and save again when you accept a change.
name: Sandbox advisories
on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install -y bubblewrap
      - uses: sandgauge/sandgauge@main
        env:
          GITHUB_TOKEN: ${{ github.token }}
        with:
          targets: agent
          update-database: true
          quick: true
          baseline: sandgauge-baseline.json
          scope: upstream
