statistics:
  kind: report
  gather:
    - vision_statistics: {url: "{url}", since: "{since}", task_type: "{task_type}"}

analysis:
  agent: analyst
  description: What stands out in the statistics?
  expected_output: Reply with a list of three points at most, each with its figure.
  grounded: true
  max_tokens: 600

summary:
  agent: reporter
  description: Sum up the state of quality, and what to look into first.
  expected_output: Reply with one short paragraph.
  grounded: true
  max_tokens: 600

validation:
  agent: validator
  context: [statistics, summary]
  description: Compare the summary with the statistics.
  expected_output: Reply with a short list of its claims that they do not support, or say that there are none.
  grounded: true
  max_tokens: 600

report:
  kind: report
  description: |
    # Inspection report

    ## Statistics

    These are computed by the program.

    {statistics}

    ## Analysis

    This and what follows is a language model's. The program checked that each figure in it occurs
    above, not that it is used rightly: {analysis-verdict}.

    {analysis}

    ## Summary

    The check of its figures: {summary-verdict}.

    {summary}

    ## Validation

    {validation}
  output_file: INSPECTION_REPORT.md
  show: true
