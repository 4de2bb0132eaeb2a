# For measuring only: tune the drafter on others.
replies:
  fresh code:
    - Write a Python function that merges overlapping intervals, with type hints and an example.
    - Write a Python class for a bank account with deposit, withdraw and a transaction history. Raise an error on an overdraft.
    - Write a JavaScript function that debounces another function, with a cancel method.
    - Write a Go program that counts the words on standard input and prints the ten commonest.
  tests:
    - |
      Write pytest tests for this function, with edge cases.

      def chunked(items, size):
          if size < 1:
              raise ValueError("size must be positive")
          return [items[i:i + size] for i in range(0, len(items), size)]
  rewrite:
    - |
      Change this file so that `remove` raises KeyError for an unknown name. Reply with the whole file.

      ```python
      import json
      from pathlib import Path


      class Inventory:
          def __init__(self, path):
              self.path = Path(path)
              self.items = json.loads(self.path.read_text()) if self.path.exists() else {}

          def add(self, name, count=1):
              self.items[name] = self.items.get(name, 0) + count
              self.save()

          def remove(self, name):
              self.items.pop(name, None)
              self.save()

          def low_stock(self, threshold=3):
              return sorted(name for name, count in self.items.items() if count < threshold)

          def save(self):
              self.path.write_text(json.dumps(self.items, indent=2))
      ```
    - |
      Make the delay double after each failure. Reply with the whole file.

      ```javascript
      const DEFAULTS = { attempts: 3, delayMs: 200 };

      function sleep(ms) {
        return new Promise((resolve) => setTimeout(resolve, ms));
      }

      async function retry(task, options = {}) {
        const { attempts, delayMs } = { ...DEFAULTS, ...options };
        let lastError;
        for (let attempt = 1; attempt <= attempts; attempt++) {
          try {
            return await task(attempt);
          } catch (error) {
            lastError = error;
            console.warn(`attempt ${attempt} failed: ${error.message}`);
            await sleep(delayMs);
          }
        }
        throw lastError;
      }

      module.exports = { retry, sleep };
      ```
  plan:
    - Plan a command-line tool that finds duplicate files in a folder. List its modules, what each is for and its main functions. Write no code.
  review prose:
    - |
      Review this function in prose. Say what could go wrong and why it matters. Write no code.

      def load_users(path, cache={}):
          if path not in cache:
              rows = open(path).read().split("\n")
              cache[path] = [dict(zip(("name", "age"), row.split(","))) for row in rows]
          return cache[path]

candidates: Write a Python program that plays noughts and crosses in the terminal for two players, with input validation and a check for a win or a draw.
