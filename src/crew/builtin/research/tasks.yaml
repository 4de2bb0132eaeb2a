questions:
  kind: steps
  agent: orchestrator
  description: List the questions that must be answered before anybody writes {result_file}.
  expected_output: |-
    Reply in this form for each:
    Step 1: the question
    Why: one sentence
  min_steps: 2
  max_steps: 4

research:
  agent: researcher
  description: Answer those questions.
  expected_output: Reply with a short list of facts.
  max_tokens: 1500

draft:
  agent: builder
  description: Write {result_file}, which must meet the goal. Use the research.
  expected_output: Reply with all of it, and nothing else.
  output_file: "{result_file}"
  meets_examples: true

critique:
  agent: critic
  context: [draft]
  description: Judge the draft against the goal.
  expected_output: Reply with a list of its three worst faults at most, each with what to do. Do not rewrite it.
  max_tokens: 800

revision:
  agent: builder
  context: [draft, critique]
  description: Revise {result_file}. Mend the faults in the critique that are real, and keep the rest.
  expected_output: Reply with all of the new version, and nothing else.
  output_file: "{result_file}"
  meets_examples: true

changes:
  kind: report
  description: |
    # What the revision changed

    ## The critique

    {critique}

    ## The changes

    {revision-diff}
  output_file: REVISION.md
