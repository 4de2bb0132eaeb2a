manifest:
  kind: report
  output_file: package.json
  description: |
    {
      "name": "app",
      "private": true,
      "type": "module",
      "scripts": { "dev": "vite", "build": "vite build" },
      "dependencies": { "react": "^19.0.0", "react-dom": "^19.0.0" },
      "devDependencies": { "@vitejs/plugin-react": "^4.3.0", "vite": "^6.0.0" }
    }

settings:
  kind: report
  output_file: vite.config.js
  description: |
    import react from '@vitejs/plugin-react';

    export default { plugins: [react()] };

page:
  kind: report
  output_file: index.html
  description: |
    <!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>App</title>
      <div id="root"></div>
      <script type="module" src="/src/main.jsx"></script>
    </html>

entry:
  kind: report
  output_file: src/main.jsx
  description: |
    import { createRoot } from 'react-dom/client';
    import App from './App';

    createRoot(document.getElementById('root')).render(<App />);

plan:
  kind: steps
  agent: planner
  context: []
  description: List the components that App needs. None uses another. Leave out App itself.
  expected_output: |-
    Reply in this form for each:
    Step 1: its name
    File: src/Name.jsx
    Why: what it shows, and its props
  file: 'src/([B-Z][A-Za-z]{2,30}|A[a-oq-z][A-Za-z]{1,30})\.jsx'
  max_steps: 4

components:
  agent: builder
  for_each: plan
  context: []
  description: "Write {file}, with only the component {stem}: {why}"
  expected_output: Reply with the whole file in one code block.
  output_file: "{file}"
  start: "import { useState } from 'react';\n\nexport default function {stem}("
  gate: true

app:
  agent: builder
  context: [components]
  description: >-
    Write src/App.jsx, which meets the goal with those components. They are in the same folder. Give
    each the props that it takes.
  expected_output: Reply with the whole file in one code block.
  output_file: src/App.jsx
  start: "import { useState } from 'react';\nimport"

review:
  kind: findings
  agent: reviewer
  title: Review
  description: Look for wrong props, state that is changed in place, and lists without keys.
  output_file: REVIEW.md
