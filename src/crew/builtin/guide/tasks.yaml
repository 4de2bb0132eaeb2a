steps:
  kind: steps
  agent: mentor
  description: >-
    Split the work into steps, each of which adds one function or feature to a single {code_language}
    file. Leave out installing, testing and documents. Write no code yet.
  expected_output: |-
    Reply in this form for each:
    Step 1: what it adds
    Why: one sentence for a beginner
  min_steps: 2
  max_steps: 5
  show: true
  pause: true

lesson:
  agent: mentor
  for_each: steps
  context: []
  description: |-
    We build it step by step, and are at step {number}: {step}
    Write {code_file} with the code for that step added, and none for later steps. Keep what it has. It must run as it is.
  expected_output: Reply with the whole file in one code block.
  output_file: "{code_file}"
  must_start: true
  meets_examples: true
  explain: In two sentences, tell the learner what to look at in this step's code, and why.
  transcript: GUIDE.md
  gate: true
  show: true
  pause: true
