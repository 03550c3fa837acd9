name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 21
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # For the test that needs PostgreSQL.
      - uses: mamba-org/setup-micromamba@v2
      # For the sandbox's tests. Ubuntu keeps user namespaces from ordinary users.
      - run: |
          sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The compile-fail tests hold the wording of 1.95, and 1.88 is the minimum.
      - run: |
          rustup toolchain install 1.95 1.88 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - run: .ci/run
