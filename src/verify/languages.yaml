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
  checks_syntax_in_batches: true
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
  noise: ' in \d+\.\d+s\b| at 0x[0-9a-fA-F]+'
  crash: '^Traceback \(most'
  crash_statement: '__import__("os")._exit(97)'
  trace_statement: >-
    (lambda os: (lambda file: (os.write(file, b"@trace %d {id}\n" % os.getpid()), os.close(file)))(os.open(os.environ["TMPDIR"]
    + "/report-trace", os.O_WRONLY | os.O_APPEND | os.O_CREAT)))(__import__("os"))
  failed_assertion: '^(E +)?(AssertionError|assert |Failed)'
  absent_package: "No module named '([\\w-]+)"

- name: TypeScript
  called: '(?i:typescript)'
  named_by: '(?i)\btypescript\b|\w\.ts\b'
  extensions: [ts]
  fence: typescript
  probe: node --version && tsc --version
  install: Node.js 26, and TypeScript with `npm install -g typescript`
  syntax: tsc --noEmit
  manifest: tsconfig.json
  test: &node_test node --require "$TMPDIR/check.cjs" --test-reporter "file://$TMPDIR/check.cjs" {files}
  parser:
    command: tsc --noEmit --noResolve --target esnext --pretty false {files}
    error: '\((?<line>\d+),\d+\): error TS1[01]\d\d: (?<reason>.*)'
    other: 'error TS\d'
  calls: node "$TMPDIR/calls.cjs" {files}
  run: node {file}
  launch: '(?:npx )?\b(?:ts-node|tsx|node) +(?:\./)?(?:(?<file>[\w/.-]+\.ts)|[\w/.-]+\.js)\b'
  test_files: '(?i)(^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec))\.ts$'
  test_name: '{stem}.test.ts'
  test_hint: Write tests with node:test and node:assert, not Jest or Mocha.
  passed: *passed
  case: '^FAILED '
  frames: &node_frames '^( +at |tests: ).*'
  runner: node --test {files}
  noise: &node_noise '^ +at .*(node:|\$TMPDIR|<anonymous>\)$).*\n?|^Node\.js v.*\n?|^.*duration_ms.*\n?| \([\d.]+ms\)'
  crash: &node_crash '^ +at .*:\d+:\d+'
  crash_statement: &node_kill eval("process.kill(process.pid, 9)")
  trace_statement: &node_trace >-
    eval("process.getBuiltinModule('fs').appendFileSync(process.env.TMPDIR + '/report-trace', `@trace ${process.pid} {id} `)")
  failed_assertion: &node_assertion 'AssertionError|expect\(|[Ee]xpected'
  absent_package: &node_absent "Cannot find (?:module|package) '([@\\w][\\w/-]*)'"
  compile_seconds: 5

- name: JavaScript
  called: '(?i:javascript|node\.?js)'
  named_by: '(?i)\b(javascript|js|nodejs|npm|(in|using|with)\s+node)\b|\w\.[cm]js\b'
  extensions: [js, mjs, cjs]
  fence: javascript
  probe: node --version
  install: Node.js 26
  syntax: node --check {files}
  test: *node_test
  parser:
    command: node --check {files}
    error: '\.[cm]?js:(?<line>\d+)$(?s:.*)^SyntaxError: (?<reason>.*)'
  calls: node "$TMPDIR/calls.cjs" {files}
  run: node {file}
  launch: '\bnode +(?:\./)?(?<file>[\w/.-]+\.[cm]?js)\b'
  test_files: '(?i)(^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec)|tests?/[^/]*)\.[cm]?js$'
  test_name: '{stem}.test.js'
  test_hint: Write tests with require('node:test') and require('node:assert'), not Jest or Mocha.
  passed: *passed
  case: '^FAILED '
  frames: *node_frames
  runner: node --test {files}
  noise: *node_noise
  crash: *node_crash
  crash_statement: *node_kill
  trace_statement: *node_trace
  failed_assertion: *node_assertion
  absent_package: *node_absent

- name: Rust
  called: '(?i:rust)'
  named_by: '\w\.rs\b|\bcargo (run|test)\b|\b(?i:in) Rust \d'
  extensions: [rs]
  fence: rust
  # A whole build, since a missing linker or a broken setting shows in no less.
  probe: cargo new --quiet --vcs none "$TMPDIR/probe" && cd "$TMPDIR/probe" && cargo build --quiet
  install: Rust, with rustup, and a C compiler
  syntax: RUSTFLAGS=-Awarnings cargo check --quiet
  manifest: Cargo.toml
  is_compiled_by_tests: true
  test: RUSTFLAGS=-Awarnings cargo test --quiet --tests
  parser:
    command: rustfmt --edition 2024 --color never <{files} >/dev/null
    error: '^error\S*: (?<reason>.*)\n +--> <stdin>:(?<line>\d+)'
  run: cargo run --quiet --
  launch: '\bcargo run(?: -q| --quiet| --release)*(?: --(?: |$))?|\./[\w/-]+'
  test_files: '(^|/)tests\.rs$|(^|/)tests/'
  test_name: '{folder}tests.rs'
  test_hint: Write each test as a `#[test]` function, with no module around them.
  passed: '^test result: \w+\. (\d+) passed'
  case: '^---- '
  frames: '^(thread |note: |failures:|    |test result|error: ).*'
  runner: cargo test
  noise: '; finished in [\d.]+s| \(\d+\)(?<kept> panicked)|^note: run with .*\n?'
  crash: ' panicked at '
  crash_statement: if true { panic!() }
  trace_statement: >-
    let _ = ::std::fs::OpenOptions::new().create(true).append(true).open(::std::env::temp_dir().join("report-trace")).map(|mut it|
    ::std::io::Write::write_all(&mut it, ::std::format!("@trace {}{:?} {id} ", ::std::process::id(), ::std::thread::current().id()).as_bytes()))
  failed_assertion: assertion
  compile_seconds: 10

- name: Go
  called: 'Go|(?i:golang)'
  named_by: '(?i)\bgolang\b|\w\.go\b|\bgo (run|test)\b'
  extensions: [go]
  fence: go
  probe: go version
  install: Go
  syntax: go build -o /dev/null ./...
  manifest: go.mod
  is_compiled_by_tests: true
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
  noise: ' \([\d.]+s\)|\t[\d.]+s$|^=== RUN .*\n?'
  crash: '^panic: '
  crash_statement: if true { panic("") }
  trace_statement: println("@trace 0 {id}")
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
  crash: 'Segmentation fault|Aborted|Floating point exception'
  crash_statement: __builtin_trap()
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
  crash: ': line \d+: '
  crash_statement: exit 97
