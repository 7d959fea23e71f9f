name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.package }}, Python ${{ matrix.python }}, ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest]
        package: [core, hf_trainer, ms_lstm, fairseq_bart, workspace]
        python: ["3.11", "3.12"]
        include:
          - { os: macos-latest, package: core, python: "3.11" }
          - { os: macos-latest, package: hf_trainer, python: "3.11" }
          - { os: windows-latest, package: core, python: "3.11" }
          - { os: windows-latest, package: hf_trainer, python: "3.11" }
    env:
      UV_PYTHON: ${{ matrix.python }}
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: scripts/test ${{ matrix.package }}
        shell: bash
