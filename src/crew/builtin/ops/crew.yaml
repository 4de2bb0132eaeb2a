description: Documents a project, keeps notes on it, and reports what its runs cost
works_on: project
