# Add to .gitlab-ci.yml. The runner must be able to start your sandbox, and have
# sandgauge installed: a shell runner on a host like production's is best.
# Runners differ, so base and head are audited in the same job.
sandgauge:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - base=$(mktemp -d)
    - git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C "$base"
    - gate="--policy starter:minimal"
    # A base that is broken, or has no such target yet, must not block the merge
    # request that mends it. The policy holds in any case.
    - |
      if (cd "$base" && sandgauge audit agent --format json --output "$CI_PROJECT_DIR/base.json"); then
        gate="$gate --baseline base.json --scope config"
      else
        echo "The base could not be audited, so only the policy is checked."
      fi
    - rm -r "$base"
    - code=0; sandgauge audit agent $gate --format json --output report.json || code=$?
    - sandgauge report report.json
    - sandgauge report report.json --format junit --output report.xml
    - sandgauge report report.json --format html --output report.html
    - exit "$code"
  artifacts:
    when: always
    expose_as: Sandbox isolation
    paths: [report.html]
    reports:
      junit: report.xml
