name: CI

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: make .venv/torch TORCH="torch -c constraints.txt --index-url https://download.pytorch.org/whl/cpu"
      - run: .ci/run

  gate:
    uses: ./.github/workflows/gate.yml
    with:
      runner: '"ubuntu-latest"'
      device: cpu

  # Set the repository variable GPU_RUNNER to true. Code from forks never reaches your own machine.
  gpu-gate:
    if: vars.GPU_RUNNER == 'true' && github.event.pull_request.head.repo.full_name == github.repository
    uses: ./.github/workflows/gate.yml
    with:
      runner: '["self-hosted", "gpu"]'
      device: cuda
