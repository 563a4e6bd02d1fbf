name: Test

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
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # For pyrender's test. The studio's tests use the runner's own Chromium.
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri libglu1-mesa
      - run: make lint
      - run: make test
      - run: make check-install
