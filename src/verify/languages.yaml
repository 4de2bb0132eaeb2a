# The languages that a project can be written and checked in. `language.rs` describes each field.
# The first is the default. Commands are lines of `sh` on every system, and always have a `python3`.

- name: Python
  called: '(?i:python\d?)'
  named_by: '(?i)\b(python\d?|pytest|django|flask|fastapi)\b|\w\.py\b'
  extensions: [py]
  fence: python
  probe: python3 -c ''
  install: Python 3
  syntax: python3 "$TMPDIR/check.py" syntax {files}
  test: python3 "$TMPDIR/check.py" test {files}
  parser:
    command: python3 "$TMPDIR/check.py" syntax {files}
    error: ', line (?<line>\d+)(?s:.*)^(?:Syntax|Indentation|Tab)Error: (?<reason>.*)'
    other: '^ERROR: .* uses '
    overlooked: 'indent|Missing parentheses|outside|not properly in loop|duplicate argument|follows|cannot assign|must be parenthesized'
  calls: python3 "$TMPDIR/check.py" calls {files}
  run: python3 {file}
  launch: '\b(?:python[\d.]*|py) +(?:\./)?(?<file>[\w/.-]+\.py)\b|\./(?<script>[\w/.-]+\.py)\b'
  test_files: '(?i)(^|/)(test_[^/]*|tests?|[^/]*_tests?)\.py$'
  test_name: test_{stem}.py
  test_hint: Write tests with the standard unittest module, not pytest.
  passed: &passed '^tests: (\d+) passed, \d+ failed, \d+ skipped$'
  case: '^FAILED '
  frames: '^(  |tests: ).*'
  runner: python3 -m unittest {files}
  found: '^Ran (\d+) tests? in |^(?:=+ )?(?:\d+ failed, )?(\d+) passed\b.* in [\d.]+s'
  suite:
    sign: '(^|/)(test_[^/]*|tests|[^/]*_test)\.py$'
    command: >-
      set -- {files}; export PYTHONPATH="$PWD:$PWD/src";
      if python3 -c 'import pytest' 2>/dev/null; then python3 -m pytest -q --tb=short "$@";
      elif [ $# = 0 ] && [ -d tests ] && [ ! -f tests/__init__.py ]; then python3 -m unittest discover -s tests;
      else python3 -m unittest "$@"; fi
  noise: ' in \d+\.\d+s\b| at 0x[0-9a-fA-F]+'
  crash: '^Traceback \(most'
  bug: '^(Name|UnboundLocal|Attribute|Type|Import|ModuleNotFound|Index|Recursion)Error: '
  absent_package: "No module named '([\\w-]+)"

- name: TypeScript
  called: '(?i:typescript)'
  named_by: '(?i)\btypescript\b|\w\.ts\b'
  extensions: [ts]
  fence: typescript
  probe: node --version && tsc --version
  install: Node.js 20 or later, and TypeScript with `npm install -g typescript`
  syntax: tsc --noEmit
  test: >-
    tsc && node --enable-source-maps --require "$TMPDIR/check.cjs"
    --test-reporter "file://$TMPDIR/check.cjs" {built}
  parser:
    command: tsc --noEmit --noResolve --target esnext --pretty false {files}
    error: '\((?<line>\d+),\d+\): error TS1[01]\d\d: (?<reason>.*)'
    other: 'error TS\d'
  calls: tsc --outDir dist && node "$TMPDIR/calls.cjs" {built}
  run: tsc && node {built}
  launch: '(?:npx )?\b(?:ts-node|tsx|node) +(?:\./)?(?:(?<file>[\w/.-]+\.ts)|[\w/.-]+\.js)\b'
  test_files: '(?i)(^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec))\.ts$'
  test_name: '{stem}.test.ts'
  test_hint: Write tests with node:test and node:assert, not Jest or Mocha.
  passed: *passed
  case: '^FAILED '
  frames: &node_frames '^( +at |tests: ).*'
  runner: npm test
  found: &node_found '^(?:#|ℹ) tests (\d+)$'
  suite: &npm {sign: '^package\.json$', holding: '"test"\s*:\s*"([^e]|e[^c])', command: 'npm test --silent -- {files}'}
  noise: &node_noise '^ +at .*(node:|\$TMPDIR|<anonymous>\)$).*\n?|^Node\.js v.*\n?|^.*duration_ms.*\n?| \([\d.]+ms\)'
  crash: &node_crash '^ +at .*:\d+:\d+'
  bug: &node_bug '^(Reference|Type)Error\b|^Error: Cannot find module'
  absent_package: &node_absent "Cannot find (?:module|package) '([@\\w][\\w/-]*)'"
  compile_seconds: 5

- name: JavaScript
  called: '(?i:javascript|node\.?js)'
  named_by: '(?i)\b(javascript|js|nodejs|npm|(in|using|with)\s+node)\b|\w\.[cm]js\b'
  extensions: [js, mjs, cjs]
  fence: javascript
  probe: node --version
  install: Node.js 20 or later
  syntax: node --check {files}
  test: node --require "$TMPDIR/check.cjs" --test-reporter "file://$TMPDIR/check.cjs" {files}
  parser:
    command: node --check {files}
    error: '\.[cm]?js:(?<line>\d+)$(?s:.*)^SyntaxError: (?<reason>.*)'
  calls: node "$TMPDIR/calls.cjs" {files}
  run: node {file}
  launch: '\bnode +(?:\./)?(?<file>[\w/.-]+\.[cm]?js)\b'
  test_files: '(?i)(^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec)|tests?/test[^/]*)\.[cm]?js$'
  test_name: '{stem}.test.js'
  test_hint: Write tests with require('node:test') and require('node:assert'), not Jest or Mocha.
  passed: *passed
  case: '^FAILED '
  frames: *node_frames
  runner: node --test {files}
  found: *node_found
  suite: *npm
  noise: *node_noise
  crash: *node_crash
  bug: *node_bug
  absent_package: *node_absent

- name: Rust
  called: '(?i:rust)'
  named_by: '\w\.rs\b|\bcargo (run|test)\b|\b(?i:in) Rust \d'
  extensions: [rs]
  fence: rust
  probe: cargo --version && { [ "$OS" = Windows_NT ] || cc --version; }
  install: Rust, with rustup, and a C compiler
  syntax: RUSTFLAGS=-Awarnings cargo check --quiet
  test: RUSTFLAGS=-Awarnings cargo test --quiet --tests
  parser:
    command: rustfmt --edition 2021 --color never <{files} >/dev/null
    error: '^error\S*: (?<reason>.*)\n +--> <stdin>:(?<line>\d+)'
  run: cargo run --quiet --
  launch: '\bcargo run(?: -q| --quiet| --release)*(?: --(?: |$))?|\./[\w/-]+'
  test_files: '(^|/)tests\.rs$|(^|/)tests/'
  test_name: '{folder}tests.rs'
  test_hint: Write each test as a `#[test]` function, with no module around them.
  passed: &cargo_passed '^test result: \w+\. (\d+) passed'
  case: '^---- '
  frames: '^(thread |note: |failures:|    |test result|error: ).*'
  runner: cargo test
  found: *cargo_passed
  suite: {sign: '^Cargo\.toml$', command: cargo test --quiet}
  noise: '; finished in [\d.]+s| \(\d+\)(?<kept> panicked)|^note: run with .*\n?'
  crash: ' panicked at '
  bug: '^(index out of bounds|attempt to )'
  compile_seconds: 10

- name: Go
  called: 'Go|(?i:golang)'
  named_by: '(?i)\bgolang\b|\w\.go\b|\bgo (run|test)\b'
  extensions: [go]
  fence: go
  probe: go version
  install: Go
  syntax: go build -o /dev/null ./...
  test: go test -v -vet=off ./...
  parser:
    command: gofmt -e {files} >/dev/null
    error: '\.go:(?<line>\d+):\d+: (?<reason>.*)'
  run: go run .
  launch: '\bgo run [\w/.-]+|\./[\w/-]+'
  test_files: '_test\.go$'
  test_name: '{folder}{stem}_test.go'
  test_hint: Write tests with the standard testing package.
  passed: '^--- PASS: '
  case: '^ +\w+_test\.go:\d+: |^panic: '
  frames: '^(===|---|FAIL|PASS|\t|goroutine ).*'
  runner: go test -v ./...
  found: '^--- (?:PASS|FAIL): '
  suite: {sign: '^go\.mod$', command: go test -v ./...}
  noise: ' \([\d.]+s\)|\t[\d.]+s$|^=== RUN .*\n?'
  crash: '^panic: '
  bug: '^panic: runtime error'
  compile_seconds: 90

- name: C
  called: 'C(?:99|11|17|23)?'
  named_by: '\w\.c\b'
  extensions: [c, h]
  fence: c
  probe: cc --version && make --version
  install: a C compiler and make
  syntax: cc -fsyntax-only -Werror=implicit-function-declaration -I. -Iinclude {files}
  test: cc -w -I. -o "$TMPDIR/tests" {files} -lm && "$TMPDIR/tests"
  parser:
    command: LC_ALL=C cc -fsyntax-only -w {files}
    error: '^source\.c:(?<line>\d+):\d+: error: (?<reason>(?:expected|missing terminating) .*)'
    other: '^source\.c:\d+:\d+: (fatal )?error: '
    is_needed: true
  run: make -s && ./{name}
  launch: '\./[\w/-]+'
  test_files: '(^|/)(test_[^/]*|tests?|[^/]*_test)\.c$'
  test_name: test_{stem}.c
  test_hint: Write a `main` with one `CHECK(condition);` a line, which returns 0.
  passed: &ok '^ok '
  case: '^FAILED '
  frames: '^ok .*'
  runner: make test
  found: *ok
  suite: &make {sign: '^[Mm]akefile$', holding: '^test:', command: make -s test}
  crash: &signal 'Segmentation fault|Aborted|Floating point exception'
  bug: *signal
  compile_seconds: 3

- name: Shell
  called: '(?i:bash)'
  named_by: '(?i)\b(shell|sh) script\b|\w\.sh\b|\bin (posix )?(shell|sh)[.,:]'
  extensions: [sh, bash]
  fence: bash
  probe: bash --version
  install: bash
  syntax: bash -n {files}
  test: bash {files}
  parser:
    command: bash -O extglob -n {files}
    error: ': line (?<line>\d+): (?<reason>(?:syntax error|unexpected EOF).*)'
    is_needed: true
  run: bash {file}
  launch: '(?:\b(?:ba)?sh +(?:\./)?|\./)(?<file>[\w/.-]+\.sh)\b'
  test_files: '(^|/)(test_[^/]*|tests?|[^/]*_test)\.sh$'
  test_name: test_{stem}.sh
  test_hint: Write one `check "expected" "$(function arguments)"` a line.
  passed: *ok
  case: '^FAILED '
  frames: '^ok .*'
  runner: bash {files}
  found: *ok
  suite: *make
  crash: ': line \d+: '
  bug: ': line \d+: .*(command not found|syntax error|unbound variable)'
