description: Changes a project that exists, and shows the diff for approval
works_on: project
