steps:
  kind: steps
  agent: mentor
  description: >-
    Split the work into steps, each of which adds one function or feature to a single {code_language}
    file. Leave out installing, testing and documents. Write no code yet.
  expected_output: |-
    Reply in this form for each:
    Step 1: Add (what it adds)
    Why: one sentence for a beginner
  start: "Add "
  min_steps: 2
  max_steps: 5
  show: true
  pause: true

lesson:
  agent: mentor
  for_each: steps
  context: []
  description: |-
    Write {code_file} in {code_language}, with all that it has so far and only this more:
    {step}. {why}
  expected_output: Reply with the whole file in one code block.
  output_file: "{code_file}"
  max_tokens: 2500
  defers_goal: true
  must_start: true
  meets_examples: true
  explain: "In one short paragraph, tell the learner how the code above does this: {step}. Write no code."
  transcript: GUIDE.md
  gate: true
  show: true
  pause: true
