# How the crew writes each language that `verify` can check. `conventions.rs` describes the fields,
# and `layout.rs` what the Jinja templates are given.

Python:
  path: '[a-z][a-z0-9_]{0,29}\.py'
  reserved: >-
    abc aifc and annotationlib antigravity argparse array as assert ast async asynchat asyncio
    asyncore atexit audioop await base64 bdb binascii bisect break builtins bz2 calendar cgi cgitb
    chunk class cmath cmd code codecs codeop collections colorsys compileall compression concurrent
    configparser contextlib contextvars continue copy copyreg crypt csv ctypes curses dataclasses
    datetime dbm decimal def del difflib dis distutils doctest elif else email encodings ensurepip
    enum errno except faulthandler fcntl filecmp fileinput finally fnmatch for fractions from ftplib
    functools gc genericpath getopt getpass gettext glob global graphlib grp gzip hashlib heapq hmac
    html http idlelib if imaplib imghdr imp import importlib in inspect io ipaddress is itertools
    json keyword lambda lib2to3 linecache locale logging lzma mailbox mailcap marshal math mimetypes
    mmap modulefinder msilib msvcrt multiprocessing netrc nis nntplib nonlocal not nt ntpath
    nturl2path numbers opcode operator optparse or os ossaudiodev pass pathlib pdb pickle
    pickletools pipes pkgutil platform plistlib poplib posix posixpath pprint profile pstats pty pwd
    py_compile pyclbr pydoc pydoc_data pyexpat queue quopri raise random re readline reprlib
    resource return rlcompleter runpy sched secrets select selectors shelve shlex shutil signal site
    sitecustomize smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile sre_constants
    sre_parse ssl stat statistics string stringprep struct subprocess sunau symtable sys sysconfig
    syslog tabnanny tarfile telnetlib tempfile termios textwrap this threading time timeit tkinter
    token tokenize tomllib trace traceback tracemalloc try tty turtle turtledemo types typing
    unicodedata unittest urllib usercustomize uu uuid venv warnings wave weakref webbrowser while
    winreg winsound with wsgiref xdrlib xml xmlrpc yield zipapp zipfile zipimport zlib zoneinfo
  launcher: python3 {file}
  signature: '(def|async def|class) [A-Za-z_]'
  body: '(\)( -> [^:]*)?): return .*'
  receiver: '(\()self\b(, *)?'
  skeleton: '(?s)\A(.*^ *def .*^ +[^\n]*(?:"""|\x27{3}))\s*(?:pass|\.\.\.)?\s*\z'
  code_advice: >-
    Put the logic in functions or classes that return values and raise exceptions, and do not print
    or read input there.
  entry_advice: >-
    Read its arguments with argparse in `main()`, so that this works: `{run}`
    End the file with `if __name__ == "__main__": main()`.
  importable: >-
    argparse collections csv datetime functools hashlib heapq itertools json math os pathlib random re
    sqlite3 statistics subprocess sys tempfile threading time
  offers: '^(?:def|async def|class) ([A-Za-z]\w*)'
  test_opening: |
    import unittest

    {% for file in sources if file.module and file.names %}
    from {{ file.module }} import {{ file.names | join(", ") }}
    {% endfor %}
  test_case: '^\s*(async )?def test'
  assertion: '\bassert|\braises\(|\.fail\('
  empty_assertion: '(assert\w*[ (]\s*(True|False|None|\d+)(,\s*(True|False|None|\d+))?\)?)\s*(#.*)?$'
  skip: '@(\w+\.)*(skip|expectedFailure|xfail)|\b[sS]kipTest\b|^return$|^except( (Assertion|Base)?(Error|Exception)\b.*)?:'
  origin: '(?s).*File "([^"]+)"'
  disagreement: '^(AssertionError|ImportError|AttributeError)\b'
  manifests:
    pyproject.toml: |
      [project]
      name = "{{ name | trim("_-") }}"
      version = "0.1.0"
      dependencies = {{ packages | tojson }}

      [tool.setuptools]
      py-modules = {{ sources | map(attribute="module") | select | list | tojson }}
  installer:
    known: >-
      aiohttp bcrypt beautifulsoup4 django fastapi flask flask-jwt-extended flask-login
      flask-sqlalchemy httpx jinja2 lxml matplotlib numpy openpyxl pandas pydantic pygame pyjwt pypdf
      pyyaml scikit-learn scipy sqlalchemy uvicorn
    common_words: click cryptography pillow requests rich
    folder: .venv
    command: 'python3 -m venv .venv && .venv/bin/python -m pip install --quiet --only-binary=:all: --'
    activate: . .venv/bin/activate

JavaScript: &javascript
  path: '[a-z][a-zA-Z0-9_-]{0,29}\.js'
  products: >-
    alpine angular anime backbone chart d3 day discord electron ember express hapi koa leaflet meteor
    moment nest next node nuxt p5 passport phaser pixi react solid svelte three underscore vanilla vue
  launcher: node {file}
  signature: '(function|async function|class|const) [A-Za-z_$]'
  body: '(\)) ?\{.*'
  receiver: '(\()this\b(, *)?'
  code_advice: >-
    Put the logic in functions or classes that return values and throw errors, and do not print or
    read input there. Export them with `module.exports`.
  library_advice: Export with `module.exports`.
  entry_advice: >-
    Handle the command line in `main()`, called under `if (require.main === module)`, so that this
    works: `{run}`
  test_opening: |
    const { test } = require('node:test');
    const assert = require('node:assert');
  test_case: '^\s*(await )?(t\.)?(test|it)(\.\w+)?\('
  assertion: '\b(assert(\.\w+)*|expect|\w*[eE]qual|throws|rejects)\('
  empty_assertion: 'assert(\.\w+)*\((true|false|\d+)(,\s*(true|false|\d+))?\)'
  skip: '\.(skip|todo)\(|\b(skip|todo):|^return;?$'
  origin: '([\w./-]+\.(?:[cm]?js|ts))[:(]\d+'
  disagreement: '^AssertionError\b|is not a (function|constructor)'
  manifests:
    package.json: &package |
      {
        "name": "{{ name | lower | trim("_") }}",
        "version": "0.1.0",
        "type": "{{ "module" if language == "TypeScript" else "commonjs" }}",
        "engines": {"node": ">=26"},
        "main": "{{ entry }}",
        "scripts": {"test": "node --test {{ tests | join(" ") }}"},
        "dependencies": { {%- for name in packages %}"{{ name }}": "*"{{ "" if loop.last else ", " }}{% endfor -%} }
      }
  installer:
    known: axios bcryptjs cheerio fastify jsonwebtoken koa lodash zod
    common_words: chalk commander express
    folder: node_modules
    command: npm install --prefix . --ignore-scripts --no-save --no-package-lock --no-audit --no-fund --

TypeScript:
  <<: *javascript
  path: '[a-z][a-zA-Z0-9_-]{0,29}\.ts'
  launcher: node {file}
  signature: '(export )?(function|async function|class|const|interface|type) [A-Za-z_$]'
  code_advice: >-
    Put the logic in exported functions or classes that return values and throw errors, and do not
    print or read input there. Node.js runs the file as it is, so use `import`, and no `enum`.
  library_advice: Export what it offers. Node.js runs the file as it is, so use no `enum`.
  entry_advice: >-
    Handle the command line in `main()`, called under `if (import.meta.main)`, so that this works:
    `{run}`
  rewrites:
    # Node.js finds a file only by its whole name, and the guard is that of CommonJS.
    - ['(from [\x27"]\.\.?/(?:[\w-]+/|\.\./)*[\w-]+)(?:\.js)?([\x27"])', '${1}.ts$2']
    - ['require\.main === module', import.meta.main]
  offers: '^export (?:async )?(?:function|class|const) ([A-Za-z]\w*)'
  test_opening: |
    import { test } from 'node:test';
    import assert from 'node:assert';
    {% for file in sources if file.names %}
    import { {{ file.names | join(", ") }} } from '{{ file.from_tests }}.ts';
    {% endfor %}
  manifests:
    package.json: *package
    tsconfig.json: |
      {
        "compilerOptions": {
          "target": "esnext",
          "module": "nodenext",
          "noEmit": true,
          "allowImportingTsExtensions": true,
          "erasableSyntaxOnly": true,
          "verbatimModuleSyntax": true,
          "strict": true,
          "noImplicitAny": false,
          "types": []
        }
      }
    node.d.ts: |
      // Lets the project compile with no packages. For real types, install @types/node, delete this
      // file, and name "node" under "types" in tsconfig.json.
      declare module 'node:*';
      declare module 'fs';
      declare module 'http';
      declare module 'path';
      declare module 'readline';
      declare var process: any, Buffer: any;
      interface ImportMeta { main: boolean; dirname: string; filename: string }

Rust:
  path: 'src/[a-z][a-z0-9_]{0,29}\.rs'
  reserved: as async box const core crate enum fn gen impl lib loop main match mod move ref self std struct super trait type use
  roots: [src/lib.rs, src/main.rs]
  launcher: cargo run --
  signature: '(pub )?(fn|struct|enum|trait|impl) [A-Za-z_]'
  body: '(\)( -> [^{]*[^{ ])?) ?\{.*'
  code_advice: Put the logic in `pub` functions and types that return values, and write no tests.
  library_advice: Make what it offers `pub`, and write no tests.
  entry_advice: 'Read its arguments from `std::env::args` in `main`, so that this works: `{run}`'
  opening: |
    {% if path == entry %}
    {% for file in sources if file.path != entry %}
    pub mod {{ file.stem }};
    {% endfor %}
    #[cfg(test)]
    mod tests;

    {% endif %}
  test_opening: |
    {% for file in sources %}
    use crate::{{ "" if file.path == entry else file.stem ~ "::" }}*;
    {% endfor %}

  test_case: '^\s*(async )?fn '
  assertion: '\bassert\w*!'
  empty_assertion: 'assert!\(true\)'
  skip: '#\[ignore|^return;$'
  origin: '([\w./-]+\.rs):\d+'
  disagreement: '^assertion|^error\[E0(425|432|599|603|616|624)\]'
  manifests:
    Cargo.toml: |
      [package]
      name = "{{ name }}"
      version = "0.1.0"
      edition = "2024"

      {{ "[[bin]]" if run else "[lib]" }}
      name = "{{ name | replace("-", "_") }}"
      path = "{{ entry }}"

      [workspace]

Go:
  path: '[a-z][a-z0-9]{0,29}\.go'
  reserved: main
  roots: [null, main.go]
  launcher: go run .
  version: [go, env, GOVERSION]
  signature: '(func|type) [A-Za-z_(]'
  body: '( ?)\{.*'
  code_advice: Put the logic in functions that return values and errors. All files are in one package.
  entry_advice: 'Read its arguments from `os.Args` in `main`, so that this works: `{run}`'
  opening: &package_line |+
    package {{ "main" if run else name | replace("-", "_") }}

  test_opening: *package_line
  test_case: '^func Test'
  assertion: '\bt\.(Error|Fatal|Fail)'
  skip: '\bt\.Skip'
  origin: '([\w./-]+\.go):\d+'
  disagreement: '^ +\w+_test\.go:\d+: '
  manifests:
    go.mod: |
      module example.com/{{ name }}
      {% if toolchain %}

      go {{ toolchain }}
      {% endif %}

C:
  path: '[a-z][a-z0-9_]{0,29}\.[ch]'
  reserved: assert ctype errno limits main math signal stdio stdlib string time
  roots: [null, main.c]
  launcher: ./app
  signature: '[A-Za-z_]'
  body: '(\)) ?\{.*'
  code_advice: Put the logic in functions that return values, and do not print or read input there.
  entry_advice: 'Read its arguments from `argv` in `main`, so that this works: `{run}`'
  test_opening: |+
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>

    /* The code is compiled into its tests, and may not end them. */
    #define main program_main
    #define exit(status) abort()
    {% for file in sources if file.path is endingwith(".c") %}
    #include "{{ file.path }}"
    {% endfor %}
    #undef main

    #define CHECK(c) ((c) ? puts("ok " #c) : (printf("FAILED %s:%d: %s\n", __FILE__, __LINE__, #c), fflush(stdout), _Exit(1), 0))

  test_case: '^\s*CHECK\('
  assertion: '^CHECK\('
  empty_assertion: 'CHECK\((1|true)\)'
  origin: '([\w./-]+\.[ch]):\d+(?::\d+: (?:fatal )?error|: )'
  disagreement: '^FAILED '
  manifests:
    Makefile: "SOURCES = {{ sources | map(attribute='path') | join(' ') }}\n\n\
      {% if run %}\n{{ name }}: $(SOURCES)\n\t$(CC) -Wall -I. -o $@ $(filter %.c,$^) -lm\n\n{% endif %}\n\
      .PHONY: test\ntest:\n{% for path in tests %}\n\t$(CC) -I. -o run-tests {{ path }} -lm && ./run-tests\n{% endfor %}\n"

Shell:
  path: '[a-z][a-z0-9_-]{0,29}\.sh'
  launcher: bash {file}
  signature: '[a-z_]'
  body: '(\)) ?\{.*'
  code_advice: Put the logic in functions that print their result.
  entry_advice: >-
    Handle its arguments in `main`, so that this works: `{run}`
    End the file with `if [[ "$BASH_SOURCE" == "$0" ]]; then main "$@"; fi`.
  opening: "#!/usr/bin/env bash\n"
  test_opening: |+
    #!/usr/bin/env bash
    {% for file in sources %}
    source ./{{ file.path }}
    {% endfor %}

    check() {
      [[ "$1" == "$2" ]] && echo "ok $1" && return
      echo "FAILED $0:${BASH_LINENO[0]}: expected '$1', got '$2'"
      exit 1
    }

  test_case: '^\s*check '
  assertion: '^check .*\$'
  skip: '^exit\b'
  origin: '([\w./-]+\.sh)(?:: line |:)\d+'
  disagreement: '^FAILED '
