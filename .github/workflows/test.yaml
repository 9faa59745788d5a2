name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: stable }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - name: Allow user namespaces, so that both sandbox tiers are tested
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run every check, as root since some tests change user
        run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    env:
      CGO_ENABLED: "0"
    steps:
      - name: Keep line endings as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: stable }
      - run: go test -timeout 30m ./...
