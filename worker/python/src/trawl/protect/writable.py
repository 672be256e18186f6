"""The places where a trial really writes: its own, and caches that no result depends on."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.patching import wrap_when_imported
from trawl.protect.overlay import make_folders
from trawl.settings import Settings

_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")
_CACHE_FOLDERS = ("~/.cache", "~/.triton", "~/.nv", "~/.cupy")
_CACHE_VARIABLES = (
    "XDG_CACHE_HOME",
    "TORCH_HOME",
    "TORCH_EXTENSIONS_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TRITON_HOME",
    "NUMBA_CACHE_DIR",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "MPLCONFIGDIR",
    "PYTHONPYCACHEPREFIX",
)
# Sockets and compilers work in these, out of Python's sight.
_SOCKET_FOLDER = "pymp-"
_TEMPORARY_NAMES = (_SOCKET_FOLDER, "torchinductor_")


def _temporary_folders() -> set[str]:
    given = [os.environ.get(name) for name in ("TMPDIR", "TEMP", "TMP")]
    return {os.path.abspath(folder) for folder in (*given, "/tmp", "/var/tmp") if folder}


def _spellings(path: str) -> set[str]:
    return {os.path.abspath(path).rstrip("/"), os.path.realpath(path).rstrip("/")}


def real_prefixes(settings: Settings) -> tuple[str, ...]:
    """A path is really written if it starts with one of these once a slash is added to it."""
    folders = [*_SYSTEM_FOLDERS, settings.trial_dir, settings.scratch, settings.notes, *settings.writable]
    prefixes = {spelling + "/" for folder in folders if folder for spelling in _spellings(folder)}

    # Clusters often point a cache variable at the whole of $SCRATCH, where the project is too.
    occupied = [os.getcwd(), os.path.expanduser("~"), os.environ.get("SCRATCH") or "/"]
    occupied = [os.path.realpath(folder) + "/" for folder in occupied]
    caches = [*map(os.path.expanduser, _CACHE_FOLDERS), *map(os.environ.get, _CACHE_VARIABLES)]
    for cache in filter(None, caches):
        is_shared = any(folder.startswith(os.path.realpath(cache).rstrip("/") + "/") for folder in occupied)
        for spelling in _spellings(cache):
            names = ("torch/", "huggingface/", "hub/", "datasets/") if is_shared else ("",)
            prefixes.update(f"{spelling}/{name}" for name in names)

    for folder in _temporary_folders():
        prefixes.update(f"{spelling}/{name}" for spelling in _spellings(folder) for name in _TEMPORARY_NAMES)
    prefixes.update(spelling + end for spelling in _spellings(settings.events) for end in "/.")
    return tuple(prefixes)


def keep_temporary_files_in(folder: str) -> None:
    """Other programs are often handed a temporary file's name, so it must be a real one.

    TMPDIR stays as it is: programs find their staged data by it, and PyTorch its cache of compiled code.
    """
    usual = _temporary_folders()

    def choose_folder(choose: Callable[..., Any], /, *arguments: Any) -> Any:
        prefix, suffix, chosen, kind = choose(*arguments)
        # A socket's path is limited to 107 bytes, so those stay in the shortest place.
        if os.path.abspath(os.fsdecode(chosen)) in usual and os.fsdecode(prefix) != _SOCKET_FOLDER:
            make_folders(folder)
            chosen = folder if kind is str else os.fsencode(folder)
        return prefix, suffix, chosen, kind

    wrap_when_imported("tempfile", "_sanitize_params", choose_folder)
