description: A design, a Python back end, a web front end and tests
needs_goal: true
