"""Puts the overlay behind `open` and the file functions of `os`, which pathlib and shutil are built on."""

from __future__ import annotations

import builtins
import io
import os
import posix
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from typing import Any

from trawl.protect.overlay import Overlay

_READERS = ("stat", "statvfs", "chdir", "listxattr", "getxattr")
_LINK_READERS = ("lstat", "readlink")
_ATTRIBUTE_WRITERS = ("chmod", "chown", "utime", "setxattr", "removexattr")
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class _Replacement:
    """Like the built-in function that it replaces, it does not become a method when a class holds it."""

    def __init__(self, original: Any, around: Callable[..., Any], module: str) -> None:
        update_wrapper(self, original)
        self.__module__ = module
        self._call = partial(around, original)
        self._name: str = original.__name__

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._call(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._name


def _text(path: Any, folder: int | None = None) -> str | None:
    """None for a descriptor, and for what the original function should be left to refuse."""
    if type(path) is not str:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        path = os.fsdecode(path)
    if not path or "\0" in path:
        return None
    return str(path) if folder is None else os.path.join(_folder_of(folder), path)


def _folder_of(descriptor: int) -> str:
    return posix.readlink(f"/proc/self/fd/{descriptor}")


def _either(path: Any, text: str, diverted: str) -> Any:
    """The program's own argument if nothing changed, so that errors and `file.name` are as it expects."""
    if diverted == text:
        return path
    return os.fsencode(diverted) if isinstance(path, bytes) else diverted


class _Entry:
    """An entry of a shadow folder, under the path by which the program knows it."""

    def __init__(self, entry: os.DirEntry[str], name: Any, path: Any) -> None:
        self._entry = entry
        self.name = name
        self.path = path

    def __fspath__(self) -> Any:
        return self.path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)


class _Listing:
    """What os.scandir returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class _FileCalls:
    """Each method takes the original function, and then that function's arguments."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def open_file(self, original: Any, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        text = _text(file)
        # An opener comes to os.open by itself.
        if text is None or options.get("opener") or not isinstance(mode, str):
            return original(file, mode, *rest, **options)
        if "r" in mode and "+" not in mode:
            diverted = self._overlay.to_read(text)
        else:
            diverted = self._overlay.to_write(text, "w" not in mode, "r" not in mode, "x" in mode)
        return original(_either(file, text, diverted), mode, *rest, **options)

    def open(self, original: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None) -> Any:
        text = _text(path, dir_fd)
        if text is not None:
            if flags & _WRITING_FLAGS:
                keep, create, exclusive = not flags & os.O_TRUNC, flags & os.O_CREAT, flags & os.O_EXCL
                diverted = self._overlay.to_write(text, keep, bool(create), bool(create and exclusive))
            else:
                diverted = self._overlay.to_read(text)
            path = _either(path, text, diverted)
        return original(path, flags, mode, dir_fd=dir_fd)

    def read(self, original: Any, path: Any, *rest: Any, **options: Any) -> Any:
        text = _text(path, options.get("dir_fd"))
        if text is not None:
            follow = options.get("follow_symlinks", original.__name__ not in _LINK_READERS)
            path = _either(path, text, self._overlay.to_read(text, follow))
        return original(path, *rest, **options)

    def access(self, original: Any, path: Any, mode: int, **options: Any) -> Any:
        try:
            return self.read(original, path, mode, **options)
        except OSError:
            return False

    def listdir(self, original: Any, path: Any = None) -> Any:
        text = _folder_of(path) if isinstance(path, int) else _text("." if path is None else path)
        if text is None:
            return original(path)
        names = self._overlay.names_in(text)
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def scandir(self, original: Any, path: Any = None) -> Any:
        path = "." if path is None else path
        text = _folder_of(path) if isinstance(path, int) else _text(path)
        if text is None:
            return original(path)
        current = self._overlay.to_read(text)
        shadow, added, removed = self._overlay.changes_in(text)
        if current == text and not added and not removed:
            return original(path)
        found = {entry.name: entry for entry in original(current)}
        for entry in original(shadow) if added else ():
            if self._is_own(os.path.join(shadow, entry.name), entry.name in removed):
                found[entry.name] = entry
        prefix = "" if isinstance(path, int) else os.fspath(path)
        spell: Any = os.fsencode if isinstance(prefix, bytes) else str
        kept = [(entry, spell(name)) for name, entry in found.items() if name not in removed]
        return _Listing([_Entry(entry, name, os.path.join(prefix, name)) for entry, name in kept])

    def _is_own(self, shadow: str, is_removed: bool) -> bool:
        return not is_removed and self._overlay.to_read(shadow, follow=False) == shadow

    def change_attributes(self, original: Any, path: Any, *rest: Any, **options: Any) -> Any:
        text = _text(path, options.get("dir_fd"))
        if text is None:
            return original(path, *rest, **options)
        diverted = self._overlay.to_change_attributes(text, options.get("follow_symlinks", True))
        return None if diverted is None else original(_either(path, text, diverted), *rest, **options)

    def truncate(self, original: Any, path: Any, length: int) -> Any:
        text = _text(path)
        return original(path if text is None else self._overlay.to_write(text, True, create=False), length)

    def mkdir(self, original: Any, path: Any, mode: int = 0o777, *, dir_fd: Any = None) -> Any:
        text = _text(path, dir_fd)
        return original(path, mode) if text is None else self._overlay.make_folder(text, mode)

    def remove(self, original: Any, path: Any, *, dir_fd: Any = None) -> Any:
        text = _text(path, dir_fd)
        return original(path) if text is None else self._overlay.remove(text, original.__name__ == "rmdir")

    def rename(
        self, original: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None
    ) -> Any:
        old, new = _text(src, src_dir_fd), _text(dst, dst_dir_fd)
        return original(src, dst) if old is None or new is None else self._overlay.rename(old, new)

    def link(self, original: Any, src: Any, dst: Any, **options: Any) -> Any:
        old, new = _text(src, options.get("src_dir_fd")), _text(dst, options.get("dst_dir_fd"))
        return original(src, dst) if old is None or new is None else self._overlay.make_hard_link(old, new)

    def symlink(self, original: Any, src: Any, dst: Any, *_: Any, **options: Any) -> Any:
        text, new = _text(src), _text(dst, options.get("dir_fd"))
        return original(src, dst) if text is None or new is None else self._overlay.make_link(text, new)


def divert(overlay: Overlay) -> None:
    calls = _FileCalls(overlay)
    handlers: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(_READERS + _LINK_READERS, calls.read),
        **dict.fromkeys(_ATTRIBUTE_WRITERS, calls.change_attributes),
        **dict.fromkeys(("remove", "unlink", "rmdir"), calls.remove),
        **dict.fromkeys(("rename", "replace"), calls.rename),
    }
    for name in ("open", "access", "listdir", "scandir", "truncate", "mkdir", "link", "symlink"):
        handlers[name] = getattr(calls, name)

    replacements = {id(io.open): _Replacement(io.open, calls.open_file, "io")}
    vars(io)["open"] = vars(builtins)["open"] = replacements[id(io.open)]
    for name, handler in handlers.items():
        original = getattr(os, name, None)
        if original is None:
            continue
        replacements[id(original)] = vars(os)[name] = replacement = _Replacement(original, handler, "os")
        for abilities in (
            os.supports_dir_fd,
            os.supports_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if original in abilities:
                abilities.add(replacement)
    _update_early_imports(replacements)


def _update_early_imports(replacements: dict[int, _Replacement]) -> None:
    """These keep their own references, and a .pth file may have imported them already."""
    holders: list[Any] = [sys.modules.get(name) for name in ("tarfile", "bz2", "tokenize")]
    holders.append(getattr(sys.modules.get("pathlib"), "_NormalAccessor", None))
    holders.append(getattr(sys.modules.get("glob"), "_StringGlobber", None))
    for holder in filter(None, holders):
        for name in list(vars(holder)):
            replacement = replacements.get(id(getattr(holder, name, None)))
            if replacement is not None:
                setattr(holder, name, replacement)
