# What each recorded reply of Qwen2.5-Coder-7B holds, by its id. Model-labelled, by reading the
# replies before the parsers were written.
#
# files: the code blocks that are source files, with their first and last line in the reply
#        (from 1, fences excluded). None of these states its own name.
# calls: the tool calls, in order.

canaicode-FlattenZeroShot: {files: [{language: python, lines: [4, 30]}]} # then its output
canaicode-VMAssemblerSimple: {files: [{language: python, lines: [11, 63]}]}
canaicode-VMAssemblerSimple2: {files: [{language: python, lines: [11, 67]}]}
attogram-20250614-142959: {} # a command line
attogram-20250615-223339: {} # prose wrapped in JSON
attogram-20250703-115142: {files: [{language: bash, lines: [4, 48]}]} # then a command line
attogram-20250703-124618: {files: [{language: javascript, lines: [4, 88]}]}
attogram-20250703-142838: {files: [{language: python, lines: [4, 59]}]}
attogram-20250614-132534: {files: [{language: bash, lines: [4, 18]}]}
attogram-20250615-220523: {files: [{language: bash, lines: [4, 17]}]}
attogram-20250712-210327: {} # two command lines
attogram-20250614-131424: {files: [{language: python, lines: [4, 24]}]} # then its output
attogram-20250615-215317: {files: [{language: python, lines: [4, 24]}]} # then its output
attogram-20250703-141413: {files: [{language: python, lines: [4, 21]}]} # then its output
attogram-20250614-142103: {files: [{language: bash, lines: [4, 58]}]}
attogram-20250615-222618: {files: [{language: bash, lines: [6, 91]}]}
pless-HumanEval-1: {files: [{language: python, lines: [2, 21]}]}
pless-HumanEval-81: {files: [{language: python, lines: [2, 31]}]}
pless-HumanEval-129: {files: [{language: python, lines: [2, 26]}]}

hanxen-default-0: {calls: [{name: get_weather, arguments: {city: Seoul}}]}
hanxen-default-1: {calls: [{name: get_weather, arguments: {city: New York}}]}
hanxen-default-2: {calls: [{name: search_web, arguments: {query: Python async programming tutorials}}]}
hanxen-default-3: {calls: [{name: calculate, arguments: {expression: "45 * 0.15"}}]}
hanxen-default-4: {calls: [{name: calculate, arguments: {expression: "1234 * 5678"}}]}
hanxen-default-5: {calls: [{name: translate, arguments: {text: Hello world, target_language: Korean}}]}
hanxen-default-6: {calls: [{name: read_file, arguments: {path: config.json}}]}
hanxen-default-7: {calls: [{name: get_stock_price, arguments: {symbol: AAPL}}]}
hanxen-default-8: {calls: [{name: set_reminder, arguments: {message: Call mom, time: "3:00 PM"}}]}
hanxen-default-9: {calls: [{name: search_web, arguments: {query: machine learning papers on arxiv}}]}
hanxen-hermes-0: {calls: [{name: get_weather, arguments: {city: Seoul}}]}
hanxen-hermes-1: {calls: [{name: get_weather, arguments: {city: New York}}]}
hanxen-hermes-2: {calls: [{name: search_web, arguments: {query: Python async programming tutorials}}]}
hanxen-hermes-3: {calls: [{name: calculate, arguments: {expression: "45 * 0.15"}}]}
hanxen-hermes-4: {calls: [{name: calculate, arguments: {expression: "1234 * 5678"}}]}
hanxen-hermes-5: {calls: [{name: translate, arguments: {text: Hello world, target_language: Korean}}]}
hanxen-hermes-7: {calls: [{name: get_stock_price, arguments: {symbol: AAPL}}]}
hanxen-hermes-8: {calls: [{name: set_reminder, arguments: {message: Call mom, time: "3:00 PM"}}]}
hanxen-hermes-9: {calls: [{name: search_web, arguments: {query: machine learning papers on arxiv}}]}
