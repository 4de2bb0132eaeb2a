description: Plans, writes, tests and reviews a new project
