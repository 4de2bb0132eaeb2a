"""Checks Python files: `check.py syntax FILE...`, `check.py test FILE` or `check.py calls FILE...`.

Unlike `python -m unittest`, this also runs plain `test_*` functions and `Test*` classes, and it
does not let a module that exits, or a test that does nothing, look like a pass.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import inspect
import os
import re
import symtable
import sys
import threading
import traceback
import unittest
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

IMPORT_SECONDS = 2
GUARD = 'Put code that runs the program under `if __name__ == "__main__":`.'
# Tests often replace sys.stdout and sys.stderr, and do not always put them back.
OUT = open(os.dup(2), "w", encoding="utf-8", errors="replace", buffering=1)


def say(text: str) -> None:
    print(text, file=OUT)


def leave(status: int) -> NoReturn:
    """Exits without waiting for threads, such as that of a server that a test started."""
    os._exit(status)


def describe(error: BaseException) -> str:
    """The traceback, cut down to the project's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if f.filename.startswith(os.getcwd() + os.sep)]
    return "".join(report.format(chain=False))


class Result(unittest.TestResult):
    passed = 0

    def _exc_info_to_string(self, error: Any, test: unittest.TestCase) -> str:
        return describe(error[1])

    def addSuccess(self, test: unittest.TestCase) -> None:
        function = getattr(test, "function", None) or getattr(test, test._testMethodName)
        code = getattr(function, "__code__", None)
        awaited = isinstance(test, PlainTest) or hasattr(test, "asyncSetUp")
        if inspect.iscoroutinefunction(function) and not awaited:
            self.failures.append((test, "It never ran: use unittest.IsolatedAsyncioTestCase.\n"))
        elif inspect.isgeneratorfunction(function):
            self.failures.append((test, "It never ran: a test must not yield.\n"))
        elif code and not code.co_names and not code.co_freevars:
            self.addSkip(test, "it uses no code")
        else:
            self.passed += 1


class PlainTest(unittest.TestCase):
    """A test in pytest's style: a function, or a method of `owner`."""

    def __init__(self, name: str, function: Callable[..., Any], owner: type | None = None) -> None:
        super().__init__()
        self.name, self.function, self.owner = name, function, owner

    def __str__(self) -> str:
        return self.name

    def id(self) -> str:
        owner = self.owner or self.function
        return f"{owner.__module__}.{self.owner.__name__ + '.' if self.owner else ''}{self.name}"

    def runTest(self) -> None:
        function = self.function
        if self.owner:
            instance = self.owner()
            function = getattr(instance, self.name)
            self.call_hook(instance, "setup_method", function)
            self.addCleanup(self.call_hook, instance, "teardown_method", function)
        try:
            outcome = function()
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next is None:
                self.fail(f"{error}; pytest's fixtures are not available, so use unittest")
            raise
        if inspect.iscoroutine(outcome):
            importlib.import_module("asyncio").run(outcome)
        elif inspect.isgenerator(outcome) or outcome is False:
            self.fail("a test must use assert, not yield or return its result")

    @staticmethod
    def call_hook(instance: object, name: str, test: object) -> None:
        hook = getattr(instance, name, None)
        if hook:
            hook(*[test][: len(inspect.signature(hook).parameters)])


def plain_tests(module: ModuleType) -> Iterator[PlainTest]:
    for name, value in list(vars(module).items()):
        if getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isfunction(value) and name.startswith("test"):
            yield PlainTest(name, value)
        elif inspect.isclass(value) and name.startswith("Test"):
            # One that a TestCase inherits from runs there.
            if not any(
                issubclass(it, unittest.TestCase) for it in [value, *value.__subclasses__()]
            ):
                for method, function in inspect.getmembers(value, inspect.isfunction):
                    if method.startswith("test"):
                        yield PlainTest(method, function, value)


def load(path: str) -> ModuleType:
    folder, name = os.path.split(os.path.splitext(os.path.relpath(path))[0])
    is_package = os.path.exists(os.path.join(folder, "__init__.py"))
    places = [os.path.abspath(place) for place in (".", "." if is_package else folder, "src")]
    sys.path[:] = dict.fromkeys([*places, *sys.path])
    sys.argv = [path]
    # A call with no main guard would exit before any test is counted.
    unittest.main = lambda *args, **kwargs: None  # type: ignore[assignment]
    spec = importlib.util.spec_from_file_location(
        os.path.join(folder, name).replace(os.sep, "."), os.path.abspath(path)
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_or_exit(path: str) -> ModuleType:
    # Names the import that never ends, as when a server is started there, before it is stopped.
    waiting = threading.Timer(IMPORT_SECONDS, say, [f"{path} is still being imported. {GUARD}"])
    waiting.start()
    try:
        return load(path)
    except BaseException as error:
        say(f"{describe(error)}{path} could not be imported.")
        if isinstance(error, (SystemExit, EOFError)):
            say(GUARD)
        leave(1)
    finally:
        waiting.cancel()


def test(path: str) -> int:
    module = load_or_exit(path)
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    suite.addTests(plain_tests(module))
    result = Result()
    suite.run(result)

    failures = result.failures + result.errors
    failures += [(case, "It was expected to fail.\n") for case in result.unexpectedSuccesses]
    for case, text in failures:
        say(f"FAILED {case}\n{text}")
    for case, reason in result.skipped:
        say(f"SKIPPED {case}: {reason}")
    skipped = len(result.skipped) + len(result.expectedFailures)
    say(f"\ntests: {result.passed} passed, {len(failures)} failed, {skipped} skipped")
    return 1 if failures else 0


def calls(*paths: str) -> int:
    examples = importlib.import_module("example_calls")
    modules = [load_or_exit(path) for path in paths]
    failed: int = examples.attempt_all(modules, say, describe)
    return min(failed, 1)


def undefined_names(source: str) -> list[str]:
    """What a compiler would find, and tests only if they reach that line."""
    if re.search(
        r"import \*|\b(globals|exec|vars)\(|NameError|builtins|noqa|version_info|\bPY[23]\b", source
    ):
        return []
    used: set[str] = set()
    defined = set(dir(builtins))
    scopes = [module := symtable.symtable(source, "source", "exec")]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if scope is module or symbol.is_global():
                is_bound = symbol.is_assigned() or symbol.is_imported()
                (defined if is_bound else used).add(symbol.get_name())
    return sorted(name for name in used - defined if name[0].isalpha())


def syntax(*paths: str) -> int:
    return max(map(syntax_of, paths))


def syntax_of(path: str) -> int:
    with open(path, "rb") as file:
        source = file.read()
    try:
        compile(source, os.path.relpath(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        say(describe(error))
        return 1
    # Every line of a test runs, and then fails only that test.
    is_test = "test" in os.path.basename(path).replace(".", "_").split("_")
    names = [] if is_test else undefined_names(importlib.util.decode_source(source))
    for name in names:
        say(f"ERROR: {path} uses `{name}`, and neither defines nor imports it")
    return min(len(names), 1)


if __name__ == "__main__":
    MODES: dict[str, Callable[..., int]] = {"syntax": syntax, "test": test, "calls": calls}
    leave(MODES[sys.argv[1]](*sys.argv[2:]))
