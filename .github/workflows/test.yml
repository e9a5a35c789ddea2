name: test

on:
  push:
    branches: [main]
  pull_request:
  # Nothing is pinned, so each run installs the newest releases. This one notices them in a quiet week.
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  all-checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: bash .ci/run

  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        toxenv: [pyqt6, pyside6]
        include:
          - { os: ubuntu-latest, python: "3.11", toxenv: pyqt6-lowest }
          - { os: ubuntu-latest, python: "3.13", toxenv: pyside6 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install OpenGL, which the Windows runner lacks
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: python scripts/test.py
        env:
          TOXENV: ${{ matrix.toxenv }}

  prereleases:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python scripts/test.py
        env:
          TOXENV: pyqt6-pre
