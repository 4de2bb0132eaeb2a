design:
  agent: lead
  description: >-
    Design one Python module, backend.py, that needs only the standard library and keeps its data in
    memory. It has no user interface.
  expected_output: >-
    Reply with a short Markdown list: the signature of each class and function, and one sentence on
    what it does. Write no bodies.
  output_file: design.md
  max_tokens: 1000

backend:
  agent: backend
  description: Write backend.py as designed. Use only the standard library. It must not print or read input.
  expected_output: Reply with the whole file in one code block.
  output_file: backend.py
  meets_examples: true
  check: |
    # backend.py can be imported
    python3 -c 'import backend'
  gate: true

frontend:
  agent: frontend
  context: [backend]
  description: >-
    Write app.py. Its function `page(query)` takes the fields of a submitted form as a dict, which is
    empty at first. It calls the back end, and returns a string of HTML with the result and a
    `<form method="get">`. Escape what it shows.
  expected_output: Reply with the whole file in one code block.
  output_file: app.py
  start: |
    """The front end. Start it with: python3 -c 'import app; app.serve()'"""

    from html import escape
    from urllib.parse import parse_qsl
    from wsgiref.simple_server import make_server

    from backend import *


    def app(environ, start_response):
        html = page(dict(parse_qsl(environ.get("QUERY_STRING", ""))))
        start_response("200 OK", [("Content-Type", "text/html; charset=utf-8")])
        return [html.encode()]


    def serve():
        print("Open http://127.0.0.1:8000")
        make_server("127.0.0.1", 8000, app).serve_forever()


    def page(query):
  check: |
    # app.py constructs and serves a page with a form
    python3 - <<'END'
    import app
    html = b"".join(app.app(dict(), lambda *response: None)).decode()
    assert "<form" in html, "page() must return HTML with a <form>"
    END

# Whatever earlier tasks have passed is checked again, so no repair here can break the front end.
tests:
  agent: tester
  context: [backend]
  description: >-
    Write test_backend.py with unittest: three to six short tests. Each calls the back end and checks
    one typical result that the goal makes certain.
  expected_output: Reply with the whole file in one code block.
  output_file: test_backend.py
  start: |
    import unittest

    from backend import *
  may_repair: [backend.py]
  max_tokens: 2000
