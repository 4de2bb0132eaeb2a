description: A React app for Vite, with each component checked by a parser
needs_goal: true
