name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/mc2-tasks/data
          key: test-files-${{ hashFiles('tests/support.py', 'mc2_tasks/data/benchmarks/*.py') }}
      - run: make .venv-test/installed && .venv-test/bin/mc2 download
      # With CI=true, the few tests that need others' published outputs fail where they would skip.
      - run: CI=false make test
