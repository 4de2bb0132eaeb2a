# How the crew writes each language that `verify` can check. `conventions.rs` describes the fields.

Python:
  stem: '[a-z][a-z0-9_]{0,29}'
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
  signature: '(def|async def|class) [A-Za-z_]'
  body: '(\)( -> [^:]*)?): return .*'
  receiver: '(\()self\b(, *)?'
  code_advice: >-
    Put the logic in functions or classes that return values and raise exceptions, and do not print
    or read input there.
  entry_advice: >-
    If it is a program, read its arguments with argparse in `main()`, so that this works: `{run}`
    End the file with `if __name__ == "__main__": main()`.
  test_opening: "import unittest\n\n"
  test_import:
    line: "from {module} import {names}\n"
    names: '^(?:def|async def|class) ([A-Za-z]\w*)'
  comment: '#'
  test_case: '^\s*(async )?def test'
  assertion: '\bassert|\braises\(|\.fail\('
  empty_assertion: '(assert\w*[ (]\s*(True|False|None|\d+)(,\s*(True|False|None|\d+))?\)?)\s*(#.*)?$'
  skip: '@(\w+\.)*(skip|expectedFailure|xfail)|\b[sS]kipTest\b|^return$|^except( (Assertion|Base)?(Error|Exception)\b.*)?:'
  origin: '(?s).*File "([^"]+)"'
  disagreement: '^(AssertionError|ImportError|AttributeError)\b'
  crash: '^(Name|UnboundLocal|Attribute|Type|Import|ModuleNotFound|Index|Recursion)Error: '
  lacking: '(?i)EOFError|Errno|FileNotFound|no such|not found|not exist|environ|connect'

JavaScript:
  stem: '[a-z][a-zA-Z0-9_-]{0,29}'
  products: >-
    alpine angular anime backbone chart d3 day discord electron ember express hapi koa leaflet meteor
    moment nest next node nuxt p5 passport phaser pixi react solid svelte three underscore vanilla vue
  signature: '(function|async function|class|const) [A-Za-z_$]'
  body: '(\)) ?\{.*'
  receiver: '(\()this\b(, *)?'
  code_advice: >-
    Put the logic in functions or classes that return values and throw errors, and do not print or
    read input there. Export them with `module.exports`.
  entry_advice: >-
    If it is a program, handle the command line in `main()`, called under
    `if (require.main === module)`, so that this works: `{run}`
  test_opening: "const { test } = require('node:test');\nconst assert = require('node:assert');\n"
  comment: '//'
  test_case: '^\s*(await )?(t\.)?(test|it)(\.\w+)?\('
  assertion: '\b(assert(\.\w+)*|expect|\w*[eE]qual|throws|rejects)\('
  empty_assertion: 'assert(\.\w+)*\((true|false|\d+)(,\s*(true|false|\d+))?\)'
  skip: '\.(skip|todo)\(|\b(skip|todo):|^return;?$'
  origin: '([\w./-]+\.[cm]?js):\d+'
  disagreement: '^AssertionError\b|is not a (function|constructor)'
  crash: '^(Reference|Type)Error\b|^Error: Cannot find module'
  lacking: '(?i)ENOENT|EACCES|EPERM|no such|not found|not exist|environ|connect'
