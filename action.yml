name: faultbox
description: Break distributed PyTorch jobs on purpose, and check that the detectors name the cause.

inputs:
  scenarios:
    description: The scenario files and folders, and any further arguments of `faultbox run`, quoted as in a shell.
    default: scenarios/
  nccl-source:
    description: A file or address with Debian's source archive of NCCL, for runners that cannot reach Debian.
    default: ""
  artifact:
    description: The name under which the reports are uploaded. Give each job of a matrix its own.
    default: faultbox-results

outputs:
  reports:
    description: The folder with junit.xml, report.html and, after a failure, the packed bundles.
    value: ${{ steps.install.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install faultbox beside the job's own packages
      id: install
      shell: bash
      run: |
        python -m pip install --quiet --no-cache-dir "$GITHUB_ACTION_PATH"
        work=$(mktemp -d "$RUNNER_TEMP/faultbox.XXXXXX")
        mkdir "$work/reports"
        builds=$({
          python -m pip list --format=freeze | grep -iE '^(torch|nvidia-)'
          getconf GNU_LIBC_VERSION
          uname -m
          cd "$GITHUB_ACTION_PATH" && find faultbox/gpu -type f ! -name '*.pyc' | sort | xargs cat
        } | sha256sum)
        {
          echo "results=$work/results"
          echo "reports=$work/reports"
          echo "cache=${XDG_CACHE_HOME:-$HOME/.cache}/faultbox"
          echo "key=faultbox-${builds:0:16}"
        } >>"$GITHUB_OUTPUT"

    - name: Allow user namespaces, which Ubuntu restricts
      shell: bash
      run: |
        if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns && [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - name: Restore NCCL and the simulated GPUs
      id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.cache }}
        key: ${{ steps.install.outputs.key }}

    - name: Build them, unless they were restored
      shell: bash
      env:
        FAULTBOX_NCCL_SOURCE: ${{ inputs.nccl-source }}
      run: |
        if python -c 'import sys, torch.version; sys.exit(not torch.version.cuda)'; then
          python -m faultbox build --nccl
        fi
        python -m faultbox doctor

    # Now, so that a scenario which fails does not cost the next run its cache.
    - name: Keep them for the next run
      if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.cache }}
        key: ${{ steps.install.outputs.key }}

    - name: Run the scenarios
      id: run
      shell: bash
      env:
        SCENARIOS: ${{ inputs.scenarios }}
        RESULTS: ${{ steps.install.outputs.results }}
        REPORTS: ${{ steps.install.outputs.reports }}
      run: |
        mapfile -d '' arguments < <(xargs --no-run-if-empty printf '%s\0' <<<"$SCENARIOS")
        wait $!
        python -m faultbox run --strict --out "$RESULTS" --junit "$REPORTS/junit.xml" --html "$REPORTS/report.html" \
          "${arguments[@]}"

    # Raw bundles hold whatever the job printed, and never leave the runner.
    - name: Pack the bundles
      if: failure() && steps.run.outcome == 'failure'
      shell: bash
      env:
        RESULTS: ${{ steps.install.outputs.results }}
        REPORTS: ${{ steps.install.outputs.reports }}
      run: |
        if [ -d "$RESULTS" ]; then
          python -m faultbox pack "$RESULTS" --out "$REPORTS/bundles.tar.gz"
        fi

    - name: Upload the reports
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.install.outputs.reports }}
        if-no-files-found: ignore
