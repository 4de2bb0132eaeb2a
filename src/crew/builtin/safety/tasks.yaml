# None is a gate, so that there are always three reports. The worst verdict is the crew's.

qa:
  kind: checks
  description: "# QA run"
  show: true

security:
  kind: findings
  agent: security
  title: Security review
  description: Look for security holes only.
  categories: [security]
  fail_on: high
  show: true
  # The OWASP Top 10 of 2021.
  headings:
    - A01 Broken Access Control
    - &cryptography A02 Cryptographic Failures
    - &injection A03 Injection
    - A04 Insecure Design
    - A05 Security Misconfiguration
    - A06 Vulnerable and Outdated Components
    - &authentication A07 Identification and Authentication Failures
    - &integrity A08 Software and Data Integrity Failures
    - A09 Security Logging and Monitoring Failures
    - A10 Server-Side Request Forgery
  secrets_heading: *authentication
  # A pattern cannot tell where a value comes from, so only the plainest cases are rated high.
  rules:
    - paths: &code '\.(py|[cm]?[jt]sx?|go|rs)$'
      line: '^[^#/]*\.(execute|executescript|query)\(\s*(f"[^"]*\{|f''[^'']*\{|`[^`]*\$\{|"[^"]*"\s*(\+ *[a-z_]|% |\.format))'
      heading: *injection
      category: security
      severity: high
      message: A query is put together from values, so whoever chooses them can change it.
      suggestion: Pass the values as parameters.
    - paths: *code
      line: '^[^#/]*(\bos\.(system|popen)|(^|[^.\w])exec(Sync)?)\(\s*(f["''].*\{|`.*\$\{|["''][^"'']*["'']\s*(\+|% ))'
      heading: *injection
      category: security
      severity: high
      message: A command is put together from values, so whoever chooses them can run anything.
      suggestion: Pass the program and its arguments as a list, with no shell.
    - paths: *code
      line: '^[^#/"'']*(^|[^.\w])eval\(\s*[a-z_]|^[^#/]*\bshell\s*=\s*True\b'
      heading: *injection
      category: security
      severity: medium
      message: A value is run as code or as a shell line, which is a hole if it can come from outside.
      suggestion: Parse the value, or pass the arguments as a list.
    - paths: *code
      line: '^[^#/]*\b(verify\s*=\s*False|rejectUnauthorized:\s*false|InsecureSkipVerify:\s*true)'
      heading: *cryptography
      category: security
      severity: high
      message: Certificates are not checked, so anybody on the way can read and change the traffic.
      suggestion: Check them, against your own authority if need be.
    - paths: *code
      line: '^[^#/]*(\bhashlib\.(md5|sha1)\(|createHash\(["''](md5|sha1))'
      heading: *cryptography
      category: security
      severity: medium
      message: This hash is unfit for passwords and signatures.
      suggestion: Use scrypt or Argon2 for passwords, and SHA-256 otherwise.
    - paths: *code
      line: '^[^#/]*\b(pickle\.loads?|yaml\.unsafe_load)\('
      heading: *integrity
      category: security
      severity: medium
      message: Loading this data can run code, which is a hole if it can come from outside.
      suggestion: Use JSON.

deploy:
  kind: findings
  title: Deploy check
  categories: [bug]
  fail_on: high
  show: true
  headings: [Secret files, Debugging aids, Unfinished work, Dependencies]
  rules:
    - paths: '(^|/)(\.env(\.(local|prod\w*))?|id_(rsa|ecdsa|ed25519)|[^/]*\.(p12|pfx|key))$'
      heading: Secret files
      category: bug
      severity: high
      message: This file is for secrets, and git does not ignore it, so it would ship.
      suggestion: Add it to .gitignore.
    - paths: *code
      line: '^\s*(breakpoint\(\)|(import pdb; *)?pdb\.set_trace\(\)|debugger;?\s*$)|^[^#/]*\.run\(.*\bdebug\s*=\s*True'
      heading: Debugging aids
      category: bug
      severity: high
      message: A debugger is left on.
      suggestion: Remove it.
    - paths: '\.py$'
      line: '^DEBUG\s*=\s*True'
      heading: Debugging aids
      category: bug
      severity: medium
      message: Debug mode is on.
      suggestion: Read it from the environment, off by default.
    - line: '^(<{7}|>{7}) \S'
      heading: Unfinished work
      category: bug
      severity: high
      message: A merge conflict is unresolved.
      suggestion: Resolve it.
    - paths: *code
      line: '(#|//)\s*(FIXME|XXX)\b'
      heading: Unfinished work
      category: bug
      severity: low
      message: A comment says that this is not right yet.
      suggestion: Mend it, or remove the comment.
    - paths: '(^|/)requirements[^/]*\.txt$'
      line: '^[A-Za-z][\w.\[\],-]*\s*(>=?[^,<]*)?$'
      heading: Dependencies
      category: bug
      severity: medium
      message: The version has no upper bound, so a deploy may get one that was never tested.
      suggestion: Pin it with ==.
    - paths: '(^|/)package\.json$'
      line: '^\s*"[^"]+"\s*:\s*"(\*|latest)"'
      heading: Dependencies
      category: bug
      severity: medium
      message: Any version will do, so a deploy may get one that was never tested.
      suggestion: Give a version.
