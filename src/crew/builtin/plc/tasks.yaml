specification:
  agent: planner
  description: Specify a PLC program for the goal. Write no code.
  expected_output: "Reply with four short Markdown lists: Inputs, Outputs, Logic and Interlocks."
  output_file: SPECIFICATION.md
  max_tokens: 1200

program:
  agent: developer
  # A whole example would be copied.
  description: |-
    Write program.st as specified. Assign with `:=`, and close each IF with `END_IF;`. Its form is:
    PROGRAM Main
    VAR_INPUT
        ... : BOOL;
    END_VAR
    VAR_OUTPUT
        ... : BOOL;
    END_VAR
    IF ... THEN
        ...
    END_IF;
    END_PROGRAM
  expected_output: Reply with the whole file in one code block.
  output_file: program.st
  start: |
    (* Written by a language model, and not certified. Have it validated before it controls a machine. *)
    PROGRAM Main
    VAR_INPUT
  max_tokens: 2500

review:
  agent: reviewer
  description: >-
    Review program.st. Consider the emergency stop, a restart after it, a failed sensor, and outputs
    that must never be on together.
  expected_output: Reply with a list of five hazards at most, each with what to change. Write no code.
  max_tokens: 1000

report:
  kind: report
  description: |
    # Safety review

    **This is no certification.** It is a language model's opinion of a program that has not been
    compiled, simulated or run. A qualified engineer must assess and validate it before it controls a
    machine, and safety functions belong in certified hardware.

    The check of its blocks and declarations: {program-verdict}.

    {review}
  output_file: SAFETY_REVIEW.md
  show: true
