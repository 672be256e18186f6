"""Diverts the libraries that open files in C++ or Rust, where `open` cannot see them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from trawl.patching import wrap_when_imported
from trawl.protect.overlay import Overlay

_SAFETENSORS = ("safetensors", "safetensors.torch", "safetensors.numpy", "safetensors.flax")


def _diverting(position: int, keyword: str, divert: Callable[[str, str], str]) -> Callable[..., Any]:
    """Diverts the argument at `position` or named `keyword`, given the mode that follows it, if any."""

    def around(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        path = arguments[position] if position < len(arguments) else keywords.get(keyword)
        text = os.fsdecode(path) if isinstance(path, (str, os.PathLike)) else ""
        if not text or "://" in text:
            return original(*arguments, **keywords)
        mode = arguments[position + 1] if position + 1 < len(arguments) else keywords.get("mode")
        diverted = divert(text, mode if isinstance(mode, str) else "r")
        if diverted == text:
            return original(*arguments, **keywords)
        if position < len(arguments):
            return original(*arguments[:position], diverted, *arguments[position + 1 :], **keywords)
        return original(*arguments, **{**keywords, keyword: diverted})

    return around


def divert(overlay: Overlay) -> None:
    def read(path: str, mode: str) -> str:
        return overlay.to_read(path)

    def write(path: str, mode: str) -> str:
        return overlay.to_write(path, keep=False)

    def by_mode(path: str, mode: str) -> str:
        if mode in ("r", "rb"):
            return overlay.to_read(path)
        return overlay.to_write(path, "w" not in mode, "r" not in mode, mode in ("x", "w-"))

    def fill(path: str, mode: str) -> str:
        return overlay.to_fill(path)

    def database(path: str, mode: str) -> str:
        if path == ":memory:" or path.startswith("file:"):
            return path
        return overlay.to_write(path, keep=True)

    table: list[tuple[str, str, int, str, Callable[[str, str], str]]] = [
        ("torch.serialization", "_open_zipfile_writer_file.__init__", 1, "name", write),
        ("torch", "load", 0, "f", read),
        ("torch", "_C.ScriptModule.save", 1, "filename", write),
        ("torch", "_C.ScriptFunction.save", 1, "filename", write),
        ("torch", "jit.load", 0, "f", read),
        ("torch", "profiler.profile.export_chrome_trace", 1, "path", write),
        ("torchvision.io.image", "write_file", 0, "filename", write),
        ("torchvision.io.image", "read_file", 0, "path", read),
        *[(module, "serialize_file", 1, "filename", write) for module in _SAFETENSORS],
        *[(module, "safe_open", 0, "filename", read) for module in _SAFETENSORS],
        (
            "transformers.tokenization_utils_tokenizers",
            "TokenizersBackend._save_pretrained",
            1,
            "save_directory",
            fill,
        ),
        (
            "transformers.tokenization_utils_fast",
            "PreTrainedTokenizerFast._save_pretrained",
            1,
            "save_directory",
            fill,
        ),
        ("h5py", "File.__init__", 1, "name", by_mode),
        ("pyarrow", "memory_map", 0, "path", by_mode),
        ("cv2", "imwrite", 0, "filename", write),
        ("cv2", "imread", 0, "filename", read),
        ("sqlite3", "connect", 0, "database", database),
        ("sqlite3.dbapi2", "connect", 0, "database", database),
        # With TensorFlow installed, TensorBoard writes through it.
        ("tensorboard.summary.writer.event_file_writer", "EventFileWriter.__init__", 1, "logdir", fill),
    ]
    for module, function, position, keyword, how in table:
        wrap_when_imported(module, function, _diverting(position, keyword, how))
