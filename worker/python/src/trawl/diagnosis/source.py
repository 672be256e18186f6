"""What the text of a file says about a line."""

from __future__ import annotations

import ast
import linecache
import re
from functools import lru_cache
from typing import NamedTuple

from trawl.diagnosis.sampler import Frame

_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)


class Loop(NamedTuple):
    file: str
    line: int
    body: range
    is_comprehension: bool


def text_of(frame: Frame) -> str:
    return linecache.getline(frame.file, frame.line).strip()


@lru_cache(maxsize=None)
def _nodes(file: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError):
        return []


@lru_cache(maxsize=None)
def _loops(file: str) -> list[Loop]:
    loops = []
    for node in _nodes(file):
        if isinstance(node, (ast.For, *_COMPREHENSIONS)):
            first = node.body[0].lineno if isinstance(node, ast.For) else node.lineno
            body = range(first, (node.end_lineno or first) + 1)
            loops.append(Loop(file, node.lineno, body, not isinstance(node, ast.For)))
    return loops


def loops_around(frame: Frame) -> list[Loop]:
    """The outermost first."""
    return [loop for loop in _loops(frame.file) if frame.line in loop.body or frame.line == loop.line]


@lru_cache(maxsize=None)
def class_of(frame: Frame) -> str:
    classes = (node for node in _nodes(frame.file) if isinstance(node, ast.ClassDef))
    return next((node.name for node in classes if node.lineno <= frame.line <= (node.end_lineno or 0)), "")


@lru_cache(maxsize=None)
def find_call(name: str, files: tuple[str, ...]) -> Frame | None:
    """The first line in these files that calls something of this name."""
    call = re.compile(rf"^[^#]*\b{re.escape(name)}\(")
    for file in files:
        for number, text in enumerate(linecache.getlines(file), 1):
            if name in text and call.search(text):
                return Frame(file, "", number)
    return None
