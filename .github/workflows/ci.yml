name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    name: linux, ${{ matrix.dependencies }} dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { dependencies: pinned, python: "3.11", script: .ci/run }
          - { dependencies: newest, python: "3.13", script: .ci/newest }
    env:
      PYTEST_ADDOPTS: --fail-on-skip
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install -y xvfb xdotool iproute2
      # Ubuntu's AppArmor policy denies the user namespaces that both of these create.
      - name: Allow Chromium's sandbox and the Ray test's network namespace
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash ${{ matrix.script }}

  smoke:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --constraint constraints.txt .
      - run: bash .ci/smoke
