name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.12"]
        include:
          - {system: ubuntu-latest, python: "3.11"}
          - {system: ubuntu-24.04-arm, python: "3.13"}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    env:
      # The tests read and write their own files as UTF-8.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install --editable ".[test]"
      - name: Run the built-in study as a user would
        env:
          PYTHONUTF8: "0"
        run: raysim run multi-attempt --reps 2 --set n_persons=500
      - run: pytest -n 2 --durations=10
