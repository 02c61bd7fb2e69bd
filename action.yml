name: sandgauge
description: Audit your sandboxes, and fail when their isolation gets worse.
branding:
  icon: shield
  color: gray-dark

inputs:
  targets:
    description: The targets to audit, with spaces between them. Built-in ones, or names from sandgauge.yaml.
    required: true
  working-directory:
    description: The folder to run in, which holds sandgauge.yaml.
    default: .
  policy:
    description: A policy file, counted from working-directory, or starter:NAME.
    default: ""
  baseline:
    description: A saved report to compare with, such as the report output of an earlier step.
    default: ""
  scope:
    description: With a baseline, what to answer for. One of all, config and upstream.
    default: all
  quick:
    description: If true, launch once, with no tracing and no stacking.
    default: "false"
  update-database:
    description: If true, fetch the newest advisories first. If that fails, the audit still runs, and cannot pass.
    default: "false"
  sudo:
    description: If true, audit as root, which measures more. The step's environment is kept.
    default: "true"
  summary:
    description: If true, add the report to the job summary.
    default: "true"

outputs:
  exit-code:
    description: 0 passed, 1 the gate failed, 2 bad input, 3 not measured.
    value: ${{ steps.audit.outputs.exit-code }}
  report:
    description: The path of the JSON report. Empty if none was written.
    value: ${{ steps.audit.outputs.report }}
  sarif:
    description: The path of the SARIF file. Empty if none was written.
    value: ${{ steps.audit.outputs.sarif }}
  folder:
    description: The folder that holds report.json, .md, .html, .sarif and .xml.
    value: ${{ steps.audit.outputs.folder }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - name: Build sandgauge
      shell: bash
      run: |
        CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/sandgauge" ./cmd/sandgauge

    # Inputs reach the script as variables, never as part of its text.
    - name: Audit
      id: audit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TARGETS: ${{ inputs.targets }}
        POLICY: ${{ inputs.policy }}
        BASELINE: ${{ inputs.baseline }}
        SCOPE: ${{ inputs.scope }}
        QUICK: ${{ inputs.quick }}
        UPDATE: ${{ inputs.update-database }}
        SUDO: ${{ inputs.sudo }}
        SUMMARY: ${{ inputs.summary }}
      run: |
        program=$RUNNER_TEMP/sandgauge
        audit=("$program")
        if [ "$SUDO" = true ] && [ "$(id -u)" != 0 ]; then
          # The whole environment goes along: it chooses the advisories, the daemon and
          # the cluster, and the sandbox inherits it. sudo-rs takes only a list.
          audit=(sudo "--preserve-env=$(compgen -e | paste -sd,)" env "PATH=$PATH" "$program")
        fi

        out=$(mktemp -d "$RUNNER_TEMP/report.XXXXXX")
        read -r -d '' -a targets <<<"$TARGETS" || true
        audit+=(audit "${targets[@]}" --format json --output "$out/report.json")
        # Root reads a file of another user's only if it is named.
        if [ -f sandgauge.yaml ]; then audit+=(--config sandgauge.yaml); fi
        if [ -n "$POLICY" ]; then audit+=(--policy "$POLICY"); fi
        if [ -n "$BASELINE" ]; then audit+=(--baseline "$BASELINE" --scope "$SCOPE"); fi
        if [ "$QUICK" = true ]; then audit+=(--quick); fi

        # The log quotes the sandbox, which must not command the runner.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT
        stale=
        if [ "$UPDATE" = true ] && ! "$program" db update; then
          stale="The advisories could not all be updated, so this audit may lack the newest."
        fi
        code=0
        "${audit[@]}" || code=$?
        if [ -n "$stale" ]; then
          echo "$stale"
          if [ "$SUMMARY" = true ]; then printf '**%s**\n\n' "$stale" >>"$GITHUB_STEP_SUMMARY"; fi
          if [ "$code" = 0 ]; then code=3; fi
        fi
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"

        if [ -s "$out/report.json" ]; then
          "$program" report "$out/report.json"
          for pair in markdown:md html:html sarif:sarif junit:xml; do
            "$program" report "$out/report.json" --format "${pair%:*}" --output "$out/report.${pair#*:}"
          done
          if [ "$SUMMARY" = true ]; then cat "$out/report.md" >>"$GITHUB_STEP_SUMMARY"; fi
          printf '%s\n' "folder=$out" "report=$out/report.json" "sarif=$out/report.sarif" >>"$GITHUB_OUTPUT"
        fi
        exit "$code"
