"""Messages are written with the command line's flags. Python's callers get the names of arguments in their place."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps

from widefit._core.errors import InputError

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
_TAKES_X = ContextVar("takes_x", default=False)
# Quoted text is the user's own, and stays as it is.
_FLAG = re.compile(
    r"""(?<!\w)'[^']*'(?!\w)|`[^`]*`|(?<![\w-])--(?P<flag>[a-z]+(?:-[a-z]+)*)\b"""
    r"(?: (?P<number>\d+(?:\.\d+)?)\b| (?P<word>numeric|classes|survival|counts|lasso|auto|log1p)\b"
    r"""| (?P<quoted>'[^']*')| (?P<pair>[\w.]+!?=\w+))?"""
)
_IRREGULAR = {
    "id": "id_column=",
    "transpose": "transpose=True",
    "by-position": "by_position=True",
    "no-standardize": "standardize=False",
    "no-discoveries": "discoveries=False",
}
# For the functions that take X and y instead of files.
_WITH_X = {"target": "y=", "fold-column": "fold_labels=", "transpose": ".T", "drop": "X.drop()"}


@contextmanager
def on_command_line() -> Iterator[None]:
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def spelled(text: str) -> str:
    """The text with its options named as the present caller would write them."""

    def argument(match: re.Match[str]) -> str:
        if not (flag := match["flag"]):
            return match[0]
        text = match["word"] or match["pair"]
        value = match["number"] or match["quoted"] or (f'"{text}"' if text else "")
        irregular = _IRREGULAR | _WITH_X if _TAKES_X.get() else _IRREGULAR
        return f"`{irregular.get(flag, flag.replace('-', '_') + '=')}{value}`"

    return text if _ON_COMMAND_LINE.get() else _FLAG.sub(argument, text)


def python_messages[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For a public function, whose errors are then `spelled`."""

    takes_x = "X" in inspect.signature(function).parameters

    @wraps(function)
    def translating(*args: P.args, **options: P.kwargs) -> R:
        token = _TAKES_X.set(takes_x)
        try:
            return function(*args, **options)
        except InputError as error:
            error.args = (spelled(str(error)),)
            raise
        finally:
            _TAKES_X.reset(token)

    return translating
