name: Speed gate

on:
  workflow_call:
    inputs:
      runner:
        description: The value of runs-on, as JSON
        type: string
        required: true
      device:
        description: cpu or cuda
        type: string
        required: true

permissions:
  contents: read

jobs:
  gate:
    runs-on: ${{ fromJSON(inputs.runner) }}
    timeout-minutes: 60
    env:
      DEVICE: ${{ inputs.device }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the pull request's merge, and the branch that it goes into
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - if: inputs.device == 'cpu'
        run: make .venv/torch TORCH="torch -c constraints.txt --index-url https://download.pytorch.org/whl/cpu"
      - run: make .venv/installed
      - uses: actions/cache/restore@v4
        id: caches
        with:
          path: ~/.cache/lstmbench/gate
          key: gate-${{ inputs.device }}-${{ hashFiles('constraints.txt') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gate-${{ inputs.device }}-${{ hashFiles('constraints.txt') }}-
      - name: Gate, and once more if it was too noisy
        run: |
          for attempt in 1 2; do
            out="$RUNNER_TEMP/gate/attempt-$attempt"
            code=0
            .venv/bin/lstmbench gate --base HEAD^1 --device "$DEVICE" --out "$out" || code=$?
            if [ "$code" != 3 ]; then break; fi
          done
          if [ -f "$out/gate.md" ]; then cat "$out/gate.md" >> "$GITHUB_STEP_SUMMARY"; fi
          exit "$code"
      - if: ${{ !cancelled() && steps.caches.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/lstmbench/gate
          key: ${{ steps.caches.outputs.cache-primary-key }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-${{ inputs.device }}
          path: ${{ runner.temp }}/gate
