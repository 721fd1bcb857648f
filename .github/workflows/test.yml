name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  posix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the namespaces that keep the agents off the network
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Add GNU's sed and timeout, which the tests' commands use
        if: runner.os == 'macOS'
        run: |
          brew install coreutils gnu-sed
          for name in coreutils gnu-sed; do echo "$(brew --prefix "$name")/libexec/gnubin"; done >> "$GITHUB_PATH"
      - run: .ci/run
      - run: .venv/bin/mypy --platform win32

  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: |
          python -m venv .venv
          .venv/Scripts/python -m pip install --editable '.[dev]'
          npm ci --prefix tests/tools
      - run: .venv/Scripts/python -m pytest -n auto
