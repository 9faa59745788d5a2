name: Vulnerabilities

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: stable }
      - run: go install golang.org/x/vuln/cmd/govulncheck@v1.10.0
      - run: for system in linux darwin windows; do CGO_ENABLED=0 GOOS=$system govulncheck ./cmd/baihu; done
