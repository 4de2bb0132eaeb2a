# The languages that a build can be written and checked in. `language.rs` describes each field.
# A requirement gets the first one that it names, or the very first if it names none.

- name: Python
  named_by: '(?i)\b(python\d?|pytest|django|flask|fastapi)\b|\w\.py\b'
  extensions: [py]
  fence: python
  program: python3
  install: Python 3
  syntax: python3 "$TMPDIR/check.py" syntax {files}
  test: python3 "$TMPDIR/check.py" test {files}
  test_files: '(?i)(^|/)(test_[^/]*|tests?|[^/]*_tests?)\.py$'
  test_name: test_{stem}.py
  test_hint: Write tests with the standard unittest module, not pytest.
  passed: '^tests: (\d+) passed, \d+ failed, \d+ skipped$'
  runner: python3 -m unittest {files}
  found: '^Ran (\d+) tests? in '
  noise: ' in \d+\.\d+s\b| at 0x[0-9a-fA-F]+'
  caches: [__pycache__]

- name: JavaScript
  named_by: '(?i)\b(javascript|js|nodejs|npm|(in|using|with)\s+node)\b|\w\.[cm]js\b'
  extensions: [js, mjs, cjs]
  fence: javascript
  program: node
  install: Node.js 20 or later
  syntax: node --check {files}
  test: node --require "$TMPDIR/check.cjs" --test-reporter "$TMPDIR/check.cjs" {files}
  test_files: '(?i)(^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec)|tests?/test[^/]*)\.[cm]?js$'
  test_name: '{stem}.test.js'
  test_hint: Write tests with require('node:test') and require('node:assert'), not Jest or Mocha.
  passed: '^tests: (\d+) passed, \d+ failed, \d+ skipped$'
  runner: node --test {files}
  found: '^(?:#|ℹ) tests (\d+)$'
  noise: '^ +at .*(node:|\$TMPDIR|<anonymous>\)$).*\n?|^Node\.js v.*\n?|^.*duration_ms.*\n?| \([\d.]+ms\)'
