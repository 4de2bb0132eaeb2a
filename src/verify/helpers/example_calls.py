"""Tries the example calls in calls.json, beside this file, for `check.py calls`."""

from __future__ import annotations

import builtins
import contextlib
import io
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

PROBE_SECONDS = 0.2
SYSTEM_ERROR = "A call to the system failed.\n"
WORDS = {"true": True, "false": False, "null": None, "undefined": None}


def same(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, bool) != isinstance(wanted, bool):
        return False
    if isinstance(wanted, float) and isinstance(actual, (int, float)):
        return math.isclose(actual, wanted, abs_tol=1e-12)
    if isinstance(wanted, (list, tuple)) and isinstance(actual, type(wanted)):
        return len(actual) == len(wanted) and all(map(same, actual, wanted))
    return bool(actual == wanted)


def shows(actual: Any, printed: str, wanted: str) -> bool:
    """Whether a doctest would show `wanted`, or `actual` is the value that it spells."""
    shown = printed + ("" if actual is None else repr(actual))
    if shown.split() == wanted.split():
        return True
    try:
        return same(actual, eval(wanted, {"__builtins__": {"set": set}, **WORDS}))
    except Exception:
        return False


def run(code: str, names: dict[str, Any]) -> tuple[Any, str]:
    """The value of an expression or statement, and what it prints."""
    try:
        compiled = compile(code, "example", "eval")
    except SyntaxError:
        # As at a prompt, where an expression inside a statement shows its value.
        compiled = compile(code + "\n", "example", "single")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return eval(compiled, names), printed.getvalue()


@contextlib.contextmanager
def interrupted_after(seconds: float) -> Iterator[None]:
    if sys.platform == "win32":
        # There is no alarm here. A thread can stop a loop, though not one long call.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(seconds, signal.raise_signal, [signal.SIGINT])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
    else:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def probe(code: str, names: dict[str, Any]) -> str:
    """The input is made up, so the code may well never end on it."""
    try:
        with interrupted_after(PROBE_SECONDS):
            value = run(code, names)[0]
            return ascii(round(value, 6) + 0 if isinstance(value, float) else value)[:200]
    except BaseException:
        return "an error"


def fault(call: Any, names: dict[str, Any], describe: Callable[[BaseException], str]) -> str:
    """What is wrong, or nothing."""
    expect, wanted = call["expect"], call.get("text", "")
    try:
        actual, printed = run(call["code"], names)
    except BaseException as error:
        kinds = {kind.__name__.lower() for kind in type(error).__mro__} | {"error"}
        is_wanted = expect == "error" and wanted.split(".")[-1].lower() in kinds
        return "" if is_wanted else describe(error) + SYSTEM_ERROR * isinstance(error, OSError)
    if expect == "error":
        return f"It should raise {wanted}, and returns {actual!r}.\n"
    if expect == "value" and not shows(actual, printed, wanted):
        return f"It should return {wanted}, and returns {actual!r}.\n"
    return "It should be true.\n" if actual is False and "==" in call["code"] and not wanted else ""


def is_for_us(call: Any, offered: dict[str, Any]) -> bool:
    """Not if it is no Python, or is about a function that is not meant to be the project's."""
    try:
        compile(call["code"], "example", "exec")
    except (SyntaxError, ValueError):
        return False
    name = call["function"]
    return not name or name in offered or not (call["is_optional"] or hasattr(builtins, name))


def attempt_all(
    modules: list[ModuleType], say: Callable[[str], None], describe: Callable[[BaseException], str]
) -> int:
    """Reports as a test run does, and returns how many failed."""
    offered = {name: value for module in modules for name, value in vars(module).items()}
    with open(os.path.join(os.path.dirname(__file__), "calls.json"), encoding="utf-8") as file:
        calls = json.load(file)
    names = {**WORDS, **{module.__name__: module for module in modules}, **offered}
    passed = failed = 0
    for call in calls:
        if not is_for_us(call, offered):
            if call["expect"] != "unknown":
                say(f"UNCHECKED {call['code'].splitlines()[0]}")
        elif call["expect"] == "unknown":
            if not failed:
                say(f"PROBE {probe(call['code'], names)}")
        elif text := fault(call, names, describe):
            say(f"FAILED {call['code']}\n{text}")
            failed += 1
        else:
            passed += call["expect"] != "nothing"
    say(f"\ntests: {passed} passed, {failed} failed, 0 skipped")
    return failed
