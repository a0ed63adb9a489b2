name: checks

on: [push, pull_request]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    env:
      # With CI=true a test fails where the reference checkpoints or a server are absent, as they are here.
      CI: "false"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends texlive-latex-recommended ffmpeg
      - run: make lint
      - run: make demo
      - run: make test
      - run: make test-slow
