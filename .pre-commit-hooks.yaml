- id: devcrew-local-review
  name: Review the staged changes
  entry: devcrew-local review --staged --fail-on high --quiet --offline
  language: system
  pass_filenames: false
  stages: [pre-commit]
