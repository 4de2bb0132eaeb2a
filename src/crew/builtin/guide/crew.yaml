description: Builds a program in explained steps, each with its check; saves GUIDE.md
needs_goal: true
