"""A copy-on-write view of the file system, which needs no privileges.

A change to /a/b is made to its shadow, ROOT/a/b, and the shadow is read in its place from then on. So the
program sees its own files, and the user's stay as they were. All state is in ROOT, and is therefore shared
by the trial's processes.

A removed path is shadowed by a symbolic link to itself. One failing `lstat` on the local disk then tells
"unchanged" (ENOENT) from "removed, or inside something removed" (ELOOP), which keeps data loading fast.

This file calls `posix`, since the functions of `os` are the ones that it stands behind.
"""

from __future__ import annotations

import errno
import os
import posix
import stat
from contextlib import suppress
from functools import lru_cache, partial
from os.path import abspath, basename, dirname, join

_MOST_LINKS = 40
_LARGEST_COPY = 1 << 30
_CHUNK = 1 << 20
_CACHED_FOLDERS = 1 << 16


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _mode(path: str, follow: bool = False) -> int:
    """0 if there is no such file."""
    try:
        return posix.stat(path, follow_symlinks=follow).st_mode
    except OSError:
        return 0


def _link_text(path: str) -> str | None:
    try:
        return posix.readlink(path)
    except OSError:
        return None


def _is_removal(shadow: str) -> bool:
    return _link_text(shadow) == basename(shadow)


def make_folders(path: str) -> None:
    if not stat.S_ISDIR(_mode(path, follow=True)):
        make_folders(dirname(path))
        with suppress(FileExistsError):
            posix.mkdir(path)


def _copy_file(source: str, target: str) -> None:
    reader = posix.open(source, os.O_RDONLY)
    try:
        facts = posix.fstat(reader)
        writer = posix.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, facts.st_mode & 0o777 | 0o200)
        try:
            while chunk := posix.read(reader, _CHUNK):
                while chunk:
                    chunk = chunk[posix.write(writer, chunk) :]
        finally:
            posix.close(writer)
    finally:
        posix.close(reader)
    posix.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def _delete_tree(path: str) -> None:
    mode = _mode(path)
    if stat.S_ISDIR(mode):
        for name in posix.listdir(path):
            _delete_tree(join(path, name))
        posix.rmdir(path)
    elif mode:
        posix.unlink(path)


class Overlay:
    def __init__(self, root: str, real_prefixes: tuple[str, ...]) -> None:
        self._root = root
        self._inside_root = root + "/"
        self._real_prefixes = real_prefixes
        # Until the program makes or removes a link, a folder's name always leads to the same place.
        self._links_marker = root + ".links"
        self._links_changed = bool(_mode(self._links_marker))
        self._settled_folder = lru_cache(_CACHED_FOLDERS)(partial(self._settle, follow=True))
        self._users_link = lru_cache(_CACHED_FOLDERS)(_link_text)

    def to_read(self, path: str, follow: bool = True) -> str:
        """Where `path` is now: itself, unless the trial has changed it."""
        meant = self._unshadowed(path)
        folder, _, name = meant.rpartition("/")
        folder = (
            self._settle(folder or "/", True) if self._links_changed else self._settled_folder(folder or "/")
        )
        place = join(folder, name)
        current = self._locate(place, path)
        if current == place:
            return place if self._links_changed else self._original(path, meant)
        if follow and _link_text(current) is not None:
            return self._locate(self._settle(place, follow=True), path)
        return current

    def to_write(self, path: str, keep: bool, create: bool = True, exclusive: bool = False) -> str:
        """Where to open `path` for writing. With `keep`, what it holds is copied there first."""
        place = self._settle(path, follow=True)
        if self._is_real(place):
            return place if self._links_changed else self._original(path, self._unshadowed(path))
        current, mode = self._look(place)
        if mode and exclusive:
            raise _error(errno.EEXIST, path)
        if not mode and not create:
            raise _error(errno.ENOENT, path)
        if mode and not stat.S_ISREG(mode):
            return current
        shadow = self._make_room(place, path)
        if keep and mode and current != shadow:
            if posix.stat(current).st_size > _LARGEST_COPY:
                raise OSError(
                    errno.EFBIG,
                    "trawl keeps a trial from changing files, and this one is too large to copy. "
                    "Open it read-only, or list it in workload.reporter.writable",
                    path,
                )
            self._copy_up(current, shadow)
        self._shadow_link(path)
        return shadow

    def to_fill(self, path: str) -> str:
        """A folder that code out of Python's sight may write in."""
        place = self._settle(path, follow=True)
        if self._is_real(place):
            return path
        missing = []
        while not self._look(place)[1]:
            missing.append(place)
            place = dirname(place)
        for place in reversed(missing):
            with suppress(FileExistsError):
                self.make_folder(place, 0o777)
        make_folders(self._root + place)
        return self._root + place

    def to_change_attributes(self, path: str, follow: bool) -> str | None:
        """None for a file of the user's, whose times and permissions stay as they are."""
        place = self._settle(path, follow)
        if self._is_real(place):
            return path
        current, mode = self._look(place)
        if not mode:
            raise _error(errno.ENOENT, path)
        return current if current != place else None

    def changes_in(self, path: str) -> tuple[str, list[str], set[str]]:
        """A folder's shadow, the names that are in it, and the names that have been removed."""
        shadow = self._root + self._settle(path, follow=True)
        try:
            names = posix.listdir(shadow)
        except OSError:
            return shadow, [], set()
        removed = {name for name in names if _is_removal(join(shadow, name))}
        return shadow, [name for name in names if name not in removed], removed

    def names_in(self, path: str) -> list[str]:
        names = posix.listdir(self.to_read(path))
        _, added, removed = self.changes_in(path)
        return [name for name in dict.fromkeys(names + added) if name not in removed]

    def make_folder(self, path: str, mode: int) -> None:
        place = self._settle(path, follow=False)
        leads_to_real = any(prefix.startswith(place + "/") for prefix in self._real_prefixes)
        if self._is_real(place) or leads_to_real:
            return posix.mkdir(place, mode)
        if self._look(place)[1]:
            raise _error(errno.EEXIST, path)
        posix.mkdir(self._make_room(place, path), mode)
        self._hide_originals(place)

    def make_link(self, text: str, path: str) -> None:
        place = self._settle(path, follow=False)
        if self._is_real(place):
            return posix.symlink(text, place)
        if self._look(place)[1]:
            raise _error(errno.EEXIST, path)
        self._add_link(text, self._make_room(place, path))

    def make_hard_link(self, source: str, path: str) -> None:
        origin, place = self._settle(source, follow=True), self._settle(path, follow=False)
        if self._is_real(origin) and self._is_real(place):
            return posix.link(origin, place)
        # A copy, since writing to a link would change the original.
        current = self._locate(origin, source)
        if self._look(place)[1]:
            raise _error(errno.EEXIST, path)
        _copy_file(current, place if self._is_real(place) else self._make_room(place, path))

    def remove(self, path: str, folder: bool) -> None:
        place = self._settle(path, follow=False)
        if self._is_real(place):
            return posix.rmdir(place) if folder else posix.unlink(place)
        mode = self._look(place)[1]
        if not mode:
            raise _error(errno.ENOENT, path)
        if stat.S_ISDIR(mode) != folder:
            raise _error(errno.ENOTDIR if folder else errno.EISDIR, path)
        if folder and self.names_in(place):
            raise _error(errno.ENOTEMPTY, path)
        self._discard(place)

    def rename(self, source: str, target: str) -> None:
        old, new = self._settle(source, follow=False), self._settle(target, follow=False)
        if self._is_real(old) and self._is_real(new):
            return posix.rename(old, new)
        (current, mode), replaced = self._look(old), self._look(new)[1]
        if not mode:
            raise _error(errno.ENOENT, source)
        if old == new:
            return None
        if new.startswith(old + "/"):
            raise _error(errno.EINVAL, target)
        if replaced and stat.S_ISDIR(mode) != stat.S_ISDIR(replaced):
            raise _error(errno.EISDIR if stat.S_ISDIR(replaced) else errno.ENOTDIR, target)
        if stat.S_ISDIR(replaced) and self.names_in(new):
            raise _error(errno.ENOTEMPTY, target)
        destination = new if self._is_real(new) else self._make_room(new, target)
        if stat.S_ISDIR(replaced):
            _delete_tree(destination)
        # Only what is wholly the trial's own can be moved.
        is_own = self._is_real(old) or (current != old and not (stat.S_ISDIR(mode) and _mode(old)))
        if not (is_own and self._try_rename(current, destination)):
            _delete_tree(destination)
            self._copy_tree(old, destination)
        if self._is_real(old):
            _delete_tree(old)
        else:
            self._discard(old)
        if stat.S_ISDIR(mode) and not self._is_real(new):
            self._hide_originals(new)

    def _unshadowed(self, path: str) -> str:
        """The absolute path, as the program means it: it may have been handed a shadow, or be working in one."""
        place = abspath(path)
        if place.startswith("//"):
            place = place[1:]
        return place[len(self._root) :] if place.startswith(self._inside_root) else place

    def _original(self, path: str, place: str) -> str:
        """The path as typed where that means the same, since `..` after a link is not what abspath makes it."""
        return place if abspath(path).startswith(self._inside_root) else path

    def _is_real(self, place: str) -> bool:
        return (place + "/").startswith(self._real_prefixes)

    def _locate(self, place: str, path: str) -> str:
        """`place` or its shadow, whichever stands. A folder that both have is the user's."""
        shadow = self._root + place
        try:
            mode = posix.lstat(shadow).st_mode
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR):
                raise _error(errno.ENOENT if error.errno == errno.ELOOP else errno.ENOTDIR, path) from None
            return place
        if stat.S_ISLNK(mode) and _is_removal(shadow):
            raise _error(errno.ENOENT, path)
        return place if stat.S_ISDIR(mode) and stat.S_ISDIR(_mode(place)) else shadow

    def _look(self, place: str) -> tuple[str, int]:
        try:
            current = self._locate(place, place)
        except OSError:
            return place, 0
        return current, _mode(current)

    def _settle(self, path: str, follow: bool, links: int = 0) -> str:
        """Resolves links as the program sees them, so that no write escapes through one."""
        place = self._unshadowed(path)
        if place == "/" or self._is_real(place):
            return place
        if links > _MOST_LINKS:
            raise _error(errno.ELOOP, path)
        place = join(self._settle(dirname(place), True, links), basename(place))
        if not follow or self._is_real(place):
            return place
        try:
            current = self._locate(place, path)
        except OSError:
            return place
        text = self._users_link(place) if current == place else _link_text(current)
        return place if text is None else self._settle(join(dirname(place), text), True, links + 1)

    def _shadow_link(self, path: str) -> None:
        """Reading does not ask whether the user's file is a link, so one that is written through is copied."""
        place = self._settle(path, follow=False)
        text = self._users_link(place)
        if text is not None and self._look(place)[0] == place:
            with suppress(FileExistsError):
                self._add_link(text, self._make_room(place, path))

    def _add_link(self, text: str, shadow: str) -> None:
        posix.symlink(text, shadow)
        self._note_changed_link()

    def _note_changed_link(self) -> None:
        self._links_changed = True
        posix.close(posix.open(self._links_marker, os.O_WRONLY | os.O_CREAT, 0o644))

    def _make_room(self, place: str, path: str) -> str:
        """Readies the shadow of `place` to be created, if its folder exists as the program sees it."""
        parent = self._look(dirname(place))[1]
        if not stat.S_ISDIR(parent):
            raise _error(errno.ENOTDIR if parent else errno.ENOENT, path)
        shadow = self._root + place
        make_folders(dirname(shadow))
        if _is_removal(shadow):
            with suppress(FileNotFoundError):
                posix.unlink(shadow)
        return shadow

    def _copy_up(self, original: str, shadow: str) -> None:
        # Several ranks may open one log at once; the first copy stands.
        draft = f"{self._root}.draft-{os.urandom(8).hex()}"
        _copy_file(original, draft)
        with suppress(FileExistsError):
            posix.link(draft, shadow)
        posix.unlink(draft)

    def _copy_tree(self, place: str, destination: str) -> None:
        current, mode = self._look(place)
        if stat.S_ISDIR(mode):
            posix.mkdir(destination)
            for name in self.names_in(place):
                self._copy_tree(join(place, name), join(destination, name))
        elif stat.S_ISLNK(mode):
            self._add_link(posix.readlink(current), destination)
        elif stat.S_ISREG(mode):
            _copy_file(current, destination)

    @staticmethod
    def _try_rename(source: str, destination: str) -> bool:
        try:
            posix.rename(source, destination)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            return False
        return True

    def _discard(self, place: str) -> None:
        shadow = self._root + place
        _delete_tree(shadow)
        if _mode(place):
            make_folders(dirname(shadow))
            posix.symlink(basename(shadow), shadow)
        if self._users_link(place) is not None:
            self._note_changed_link()

    def _hide_originals(self, place: str) -> None:
        """A new folder where the user has one must not show what theirs holds."""
        if not stat.S_ISDIR(_mode(place, follow=True)):
            return
        for name in posix.listdir(place):
            shadow = join(self._root + place, name)
            if not _mode(shadow):
                posix.symlink(name, shadow)
            elif stat.S_ISDIR(_mode(shadow)):
                self._hide_originals(join(place, name))
