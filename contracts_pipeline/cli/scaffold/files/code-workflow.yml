name: Contracts of the @SIDE@

on:
  pull_request:

permissions:
  contents: read

jobs:
  @SIDE@:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
@CONTRACTS@      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: requirements-contracts.txt
      - run: pip install --requirement requirements-contracts.txt
      # If the code is dbt's target/ folder, add the steps that run `dbt compile` here.
      - name: Hold the code to its contracts
        run: |
          @COMMAND@ --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          @COMMAND@ --format github
