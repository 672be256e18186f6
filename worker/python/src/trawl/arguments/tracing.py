"""Follows an argument of DataLoader back through the program's source to a parsed flag.

An equal value proves nothing, so only plain steps are followed: a field of what a parser returned, a variable that
is assigned once, a function's parameter, and a field that a constructor copies from its argument.
"""

from __future__ import annotations

import ast
import inspect
import linecache
from collections.abc import Callable
from functools import lru_cache
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trawl.arguments.parsers import Flag, Parsers

# Libraries may wrap a function several times.
_MOST_FRAMES = 8
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@lru_cache(maxsize=16)
def _syntax_of(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))


def _holds(node: Any, line: int) -> bool:
    return bool(node.lineno <= line <= node.end_lineno)


def _scope_of(frame: FrameType) -> Any:
    """The innermost function that the frame is in, or else its module."""
    module = _syntax_of(frame.f_code.co_filename)
    functions = [
        node for node in ast.walk(module) if isinstance(node, _FUNCTIONS) and _holds(node, frame.f_lineno)
    ]
    return max(functions, key=lambda node: node.lineno) if functions else module


def _object_of(node: ast.AST, frame: FrameType) -> Any:
    """Of a name and its fields. None for anything that would have to be run."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
    if isinstance(node, ast.Attribute):
        return getattr(_object_of(node.value, frame), node.attr, None)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        holder = _object_of(node.value, frame)
        return holder[node.slice.value] if type(holder).__name__ in ("dict", "DictConfig") else None
    return None


def _assignments(scope: ast.AST, is_target: Callable[[Any], bool]) -> list[ast.expr | None]:
    """The value of each. None stands for one that is not plain, as in `size *= 2`."""
    plain: dict[int, ast.expr | None] = {}
    for node in ast.walk(scope):
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            plain.update({id(target): node.value for target in targets})
    stores = (node for node in ast.walk(scope) if isinstance(getattr(node, "ctx", None), ast.Store))
    return [plain.get(id(node)) for node in stores if is_target(node)]


def _assignments_to(name: str, scope: ast.AST) -> list[ast.expr | None]:
    return _assignments(scope, lambda node: isinstance(node, ast.Name) and node.id == name)


def find_call(frame: FrameType | None, is_callee: Callable[[Any], bool]) -> tuple[ast.Call, FrameType] | None:
    """The one call of that callee on the line that this frame, or one of its callers, has reached."""
    for _ in range(_MOST_FRAMES):
        if frame is None:
            break
        nodes = ast.walk(_syntax_of(frame.f_code.co_filename))
        calls = [node for node in nodes if isinstance(node, ast.Call) and _holds(node, frame.f_lineno)]
        calls = [call for call in calls if is_callee(_object_of(call.func, frame))]
        if calls:
            return (calls[0], frame) if len(calls) == 1 else None
        frame = frame.f_back
    return None


def _function_of(callee: Any) -> Any:
    function = callee.__init__ if issubclass(type(callee), type) else getattr(callee, "__func__", callee)
    return inspect.unwrap(function) if inspect.isfunction(function) else None


class Trace:
    """For one value that a loader was given."""

    def __init__(self, parsers: Parsers, value: Any) -> None:
        self._parsers = parsers
        self._value = value

    def argument(self, call: ast.Call, frame: FrameType, name: str) -> Flag | None:
        for keyword in call.keywords:
            if keyword.arg == name:
                return self._expression(keyword.value, frame)
        parameters = list(inspect.signature(_object_of(call.func, frame)).parameters)
        position = parameters.index(name) if name in parameters else len(call.args)
        if position < len(call.args) and not any(isinstance(node, ast.Starred) for node in call.args):
            return self._expression(call.args[position], frame)
        unpacked = (
            self._item(keyword.value, frame, name) for keyword in call.keywords if keyword.arg is None
        )
        return next(filter(None, unpacked), None)

    def _expression(self, node: ast.expr | None, frame: FrameType) -> Flag | None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "int":
            return self._expression(node.args[0], frame)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            return self._item(node.value, frame, str(node.slice.value))
        if isinstance(node, ast.Attribute):
            return self._field(node, frame)
        return self._variable(node.id, frame) if isinstance(node, ast.Name) else None

    def _item(self, mapping: ast.expr, frame: FrameType, name: str) -> Flag | None:
        holder = _object_of(mapping, frame)
        if type(holder) is not dict or not isinstance(mapping, ast.Name):
            return self._parsers.flag_of(holder, name, self._value)
        made = _assignments_to(mapping.id, _scope_of(frame))
        if len(made) != 1 or not isinstance(made[0], ast.Dict):
            return None
        values = (v for k, v in zip(made[0].keys, made[0].values) if getattr(k, "value", None) == name)
        return self._expression(next(values, None), frame)

    def _field(self, node: ast.Attribute, frame: FrameType) -> Flag | None:
        holder = _object_of(node.value, frame)
        if flag := self._parsers.flag_of(holder, node.attr, self._value):
            return flag
        instance = frame.f_locals.get("self")
        module = _syntax_of(frame.f_code.co_filename)
        made = _assignments(module, lambda target: getattr(target, "attr", None) == node.attr)
        # Lightning's save_hyperparameters copies the constructor's arguments.
        if getattr(node.value, "attr", None) == "hparams" and not made:
            return self._parsers.flag_of_argument(instance, node.attr, self._value)
        if holder is not instance or len(made) != 1 or not isinstance(made[0], ast.Name):
            return None
        if _assignments_to(made[0].id, module):
            return None
        return self._parsers.flag_of_argument(instance, made[0].id, self._value)

    def _variable(self, name: str, frame: FrameType) -> Flag | None:
        code = frame.f_code
        is_local = name in code.co_varnames or name in code.co_cellvars
        made = _assignments_to(name, _scope_of(frame) if is_local else _syntax_of(code.co_filename))
        if name not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
            return self._expression(made[0], frame) if len(made) == 1 else None
        found = find_call(
            frame.f_back, lambda callee: getattr(_function_of(callee), "__code__", None) is code
        )
        return self.argument(*found, name) if found and not made else None
