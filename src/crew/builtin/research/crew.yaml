description: Researches, drafts, criticises and revises a document or a file of code
needs_goal: true
