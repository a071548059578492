- id: protocol-audit
  name: protocol-audit check
  description: Checks the evaluation scripts that pyproject.toml lists for leakage.
  entry: protocol-audit check
  # The check runs your code, so it has to come from your code's environment.
  language: system
  # A change to a helper can make any script leak, so the configured scripts are checked, not the changed files.
  pass_filenames: false
  files: \.(py|ipynb)$|(^|/)pyproject\.toml$
  require_serial: true
