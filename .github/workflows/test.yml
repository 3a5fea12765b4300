name: test

on:
  push:
    branches: [main]
  pull_request:
  # Numba has no upper bound, so a new release must be tried even when nothing here has changed.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", target: test }
          - { os: ubuntu-latest, python: "3.13", target: test }
          - { os: macos-latest, python: "3.13", target: test }
          - { os: ubuntu-latest, python: "3.11", target: test-oldest }
          - { os: ubuntu-latest, python: "3.11", target: test-nixtla }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.target }}

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
      - run: pip install -e ".[test]"
      - run: pytest -n auto --dist loadfile tests/compiler tests/engine tests/rules tests/timing tests/test_arrays.py
