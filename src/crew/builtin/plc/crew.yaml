description: An IEC 61131-3 Structured Text program and a safety review, which is no certification
needs_goal: true
