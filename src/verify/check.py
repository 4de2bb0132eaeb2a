"""Checks one Python file: `check.py syntax FILE` or `check.py test FILE`.

Unlike `python -m unittest`, this also runs plain `test_*` functions and `Test*` classes, and it
does not let a module that exits, or a test that does nothing, look like a pass.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any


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
            if not issubclass(value, unittest.TestCase):
                for method, function in inspect.getmembers(value, inspect.isfunction):
                    if method.startswith("test"):
                        yield PlainTest(method, function, value)


def load(path: str) -> ModuleType:
    folder, name = os.path.split(os.path.splitext(os.path.relpath(path))[0])
    sys.path[:1] = [os.path.abspath(place) for place in (".", folder, "src")]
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


def test(path: str) -> int:
    # Tests often replace sys.stdout and sys.stderr, and do not always put them back.
    out = open(os.dup(2), "w", encoding="utf-8", errors="replace", buffering=1)
    try:
        module = load(path)
    except BaseException as error:
        print(f"{describe(error)}{path} could not be imported.", file=out)
        if isinstance(error, (SystemExit, EOFError)):
            print('Put code that runs the program under `if __name__ == "__main__":`.', file=out)
        return 1
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    suite.addTests(plain_tests(module))
    result = Result()
    suite.run(result)

    failures = result.failures + result.errors
    failures += [(case, "It was expected to fail.\n") for case in result.unexpectedSuccesses]
    for case, text in failures:
        print(f"FAILED {case}\n{text}", file=out)
    for case, reason in result.skipped:
        print(f"SKIPPED {case}: {reason}", file=out)
    skipped = len(result.skipped) + len(result.expectedFailures)
    print(f"\ntests: {result.passed} passed, {len(failures)} failed, {skipped} skipped", file=out)
    return 1 if failures else 0


def syntax(path: str) -> int | str:
    with open(path, "rb") as file:
        source = file.read()
    try:
        compile(source, os.path.relpath(path), "exec")
    except (SyntaxError, ValueError) as error:
        return describe(error)
    return 0


if __name__ == "__main__":
    sys.exit({"syntax": syntax, "test": test}[sys.argv[1]](sys.argv[2]))
