"""Runs a project's Python tests: `suite.py pytest OPTION...` or `suite.py unittest`.

Without pytest, both run the files in files.txt, beside this one, where unittest's discovery would
pass over other names, folders that are no packages, and plain functions.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import subprocess
import sys
import unittest
from typing import Any

import check

HERE = os.path.dirname(os.path.abspath(__file__))
IS_PYTEST = sys.argv[1] == "pytest"


class Result(unittest.TestResult):
    """Keeps one status for each test, in which a failure outweighs the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.tests: dict[str, tuple[str, str]] = {}

    def note(self, name: str, status: str, output: str = "") -> None:
        if self.tests.get(name, ("", ""))[0] != "failed":
            self.tests[name] = (status, output)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.note(test.id(), "passed")

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.note(test.id(), "failed", check.describe(err[1]))

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.note(test.id(), "failed", f"{subtest}\n{check.describe(err[1])}")

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.note(test.id(), "skipped")

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.note(test.id(), "skipped")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.note(test.id(), "failed", "It was expected to fail.")


def needs_fixtures(test: check.PlainTest) -> bool:
    parameters = inspect.signature(test.function).parameters.values()
    return sum(it.default is it.empty for it in parameters) > bool(test.owner)


def run_unittest(options: list[str]) -> int:
    with open(os.path.join(HERE, "files.txt"), encoding="utf-8") as file:
        paths = file.read().splitlines()
    result, suite = Result(), unittest.TestSuite()
    need_pytest: list[str] = []
    sys.path.extend(more_import_roots(options))
    for path in paths:
        try:
            module = check.load(path)
        except unittest.SkipTest:
            result.note(path, "skipped")
        except BaseException as error:
            if isinstance(error, ModuleNotFoundError) and error.name == "pytest":
                need_pytest.append(path)
            else:
                result.note(path, "failed", check.describe(error))
        else:
            suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
            for test in check.plain_tests(module):
                if needs_fixtures(test):
                    need_pytest.append(test.id())
                else:
                    suite.addTest(test)
    if need_pytest and IS_PYTEST and has_pytest_program():
        return run_pytest(["pytest"], options)
    for name in need_pytest:
        result.note(name, "skipped")
    suite.run(result)
    with open(os.path.join(HERE, "report-unittest"), "w", encoding="utf-8") as report:
        for name, (status, output) in result.tests.items():
            print(json.dumps({"name": name, "status": status, "output": output}), file=report)
        if need_pytest and IS_PYTEST:
            print(json.dumps({"lacks": "pytest"}), file=report)
        print(json.dumps({"ended": True}), file=report)
    return int(any(status == "failed" for status, _ in result.tests.values()))


def has_pytest_program() -> bool:
    """Such as pipx installs. A version manager's shim may lead nowhere."""
    try:
        return subprocess.run(["pytest", "--version"], capture_output=True).returncode == 0
    except OSError:
        return False


def more_import_roots(options: list[str]) -> list[str]:
    """An uninstalled `src`, and the project's top for a member of it."""
    roots = [options[at + 1] for at, name in enumerate(options) if name == "--confcutdir"]
    if os.path.isdir("src") and not os.path.exists("src/__init__.py"):
        roots.insert(0, "src")
    standard: frozenset[str] = getattr(sys, "stdlib_module_names", frozenset())

    def hides_nothing(root: str) -> bool:
        return standard.isdisjoint(name.removesuffix(".py") for name in os.listdir(root))

    return [os.path.abspath(root) for root in roots if hides_nothing(root)]


def run_pytest(program: list[str], options: list[str]) -> int:
    """In a process of its own, as its owner starts it."""
    paths = [os.environ.get("PYTHONPATH"), *more_import_roots(options)]
    if program == ["pytest"]:
        paths.append(os.getcwd())
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return subprocess.call([*program, "-q", "--tb=short", *options])


if __name__ == "__main__":
    if IS_PYTEST and importlib.util.find_spec("pytest"):
        check.leave(run_pytest([sys.executable, "-m", "pytest"], sys.argv[2:]))
    check.leave(run_unittest(sys.argv[2:]))
