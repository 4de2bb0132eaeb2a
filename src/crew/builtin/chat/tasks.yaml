# `chat` runs no tasks, but a conversation starts with the agent of the first. `run` asks it once.

answer:
  agent: writer
  description: "{goal}"
