documentation:
  agent: documenter
  gather: [project_outline]
  description: Write the documentation of this project. Mention no command or feature that the code lacks.
  expected_output: "Reply in short Markdown with three headings: Purpose, Files and Usage."
  output_file: DOCUMENTATION.md
  max_tokens: 1500

notes:
  agent: archivist
  # From the code, so that a mistake in the documentation is not remembered too.
  context: []
  gather: [project_outline]
  description: What must somebody know before changing this project?
  expected_output: Reply with a list of three to five facts, each one whole sentence that can be read alone.
  remember: true
  max_tokens: 600
  show: true

telemetry:
  kind: report
  description: "# Telemetry\n\nComputed from the records on this machine."
  gather: [run_telemetry]
  show: true
