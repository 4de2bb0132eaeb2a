# The tasks of `change`. A `{path}` is one place in a file, such as a function.

plan:
  agent: architect
  description: |-
    These parts of the project may matter:

    {project}

    List only the parts that must change, as few as will do.
  expected_output: |-
    Reply in this form for each:
    File: its name as above, or that of a new file
    Change: one sentence
  kind: plan
  system: You are an expert programmer on a small team. You are brief and exact.
  briefing: "Request:\n{requirement}"
  notes: "Plan it again, in the same form, with this change:\n{notes}"
  max_files: 6
  max_line: 300

write:
  agent: writer
  description: |-
    {advice}
    Write the new version of {path}, so that it meets the request: {requirement}
    Change nothing else.
  expected_output: Reply with all of it in one code block.
  kind: files
  repair_code: |-
    {failure}

    Find the cause, and fix {path}.
  repair_tests: |-
    {failure}

    If the request changes what these tests should expect, correct {path}. Remove no test.
  revise: |-
    The reviewer found this:
    {findings}

    Fix what is really wrong in {path}, and keep the rest as it is.
  max_tokens: 4000
  max_test_tokens: 4000

review:
  agent: reviewer
  description: Judge the code against the request.
  kind: findings
