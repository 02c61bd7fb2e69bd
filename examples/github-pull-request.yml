# Save as .github/workflows/sandgauge.yml. Runners differ from run to run, so
# base and head are audited on the same one.
name: Sandbox isolation
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .base
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install -y bubblewrap

      # A base that is broken, or has no such target yet, must not block the
      # pull request that mends it. The policy below holds in any case.
      - id: base
        uses: sandgauge/sandgauge@main
        continue-on-error: true
        with:
          targets: agent
          working-directory: .base
          summary: false
      - if: steps.base.outcome != 'success'
        run: echo "::warning::The base could not be audited, so only the policy was checked."

      - id: head
        uses: sandgauge/sandgauge@main
        with:
          targets: agent
          policy: starter:minimal
          baseline: ${{ steps.base.outcome == 'success' && steps.base.outputs.report || '' }}
          scope: config

      - if: ${{ !cancelled() && steps.head.outputs.sarif != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.head.outputs.sarif }}
          category: sandgauge
      - if: ${{ !cancelled() && steps.head.outputs.folder != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: sandgauge
          path: ${{ steps.head.outputs.folder }}
