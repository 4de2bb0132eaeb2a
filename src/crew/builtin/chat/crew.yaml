description: Answers questions on a project and edits it; the agents of `chat`
works_on: project
