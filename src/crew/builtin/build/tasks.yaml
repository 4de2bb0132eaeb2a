# The tasks of `build`, in order. `kind` is our key: what the task must yield.
# The agents share one conversation, so a prompt need not repeat what came before it.

plan:
  agent: architect
  description: >-
    Plan it in {language}. Prefer the standard library. List each source file after those that it
    imports. Leave out tests and documents.
  expected_output: |-
    Reply in this form:
    File: its name
    Purpose: one sentence
    Signatures:
    - one function or class a line

    Data flow: one sentence{ending}
  kind: plan
  system: You are an expert programmer on a small team. You are brief and exact.
  briefing: "Requirement:\n{requirement}"
  notes: "Plan it again, in the same form, with this change:\n{notes}"
  max_files: 12
  max_signatures: 12
  max_line: 200

write:
  agent: writer
  description: Write {path}. {advice}
  expected_output: Reply with the whole file in one code block.
  kind: files
  tests: >-
    Write {path}: three to six short tests. Each calls the code directly and checks one typical result
    that the requirement makes certain. Do not test `main`, printing or input. {advice}
  repair_code: |-
    {failure}

    Find the cause, and fix {path}.
  repair_tests: |-
    {failure}

    The tests may be wrong. Fix {path} so that it uses the code as it is written and expects what the requirement says. Correct a wrong test; do not remove it.
  revise: |-
    The reviewer found this:
    {findings}

    Fix what is really wrong in {path}, and keep the rest as it is.
  outline: Show the signatures in {path}.
  max_tokens: 4000
  max_test_tokens: 2000

review:
  agent: reviewer
  description: Judge the code against the requirement.
  kind: findings
