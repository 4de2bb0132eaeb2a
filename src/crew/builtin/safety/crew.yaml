description: Runs the tests, reviews security by OWASP category and checks readiness to deploy
works_on: project
