name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Allow the local sandbox
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # Some tests start a daemon of their own, which takes root and a machine without Docker's bridge.
      - name: Stop the runner's Docker
        run: sudo systemctl stop docker.socket docker.service && sudo ip link delete docker0
      - run: sudo env PATH="$PATH" CI=true bash .ci/run
