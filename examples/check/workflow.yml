# Copy to .github/workflows/leakage.yml. The scripts to check are listed in pyproject.toml.
name: Leakage
on: [pull_request, push]

permissions:
  actions: read  # the upload needs it in a private repository
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The check runs your code, so protocol-audit belongs among the requirements of the same environment.
      - run: pip install -r requirements.txt
      - run: protocol-audit check --timeout 900 --out leakage-report
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('leakage-report/report.sarif') != '' }}
        with:
          sarif_file: leakage-report/report.sarif
