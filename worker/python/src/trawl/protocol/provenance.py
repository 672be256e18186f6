"""What the program ran with. Only names and versions are read, so no secret can get in."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from typing import Any

from trawl import process, ranks
from trawl.cuda import busiest_device, cuda_in_use
from trawl.timing import clocks

_MOST_PACKAGES = 300
_LONGEST_VERSION = 64


def describe_environment() -> dict[str, Any]:
    facts: dict[str, Any] = {
        "python": sys.version.split()[0],
        "executable": sys.executable,
        "environment": os.path.basename(sys.prefix),
        "packages": _imported_packages(),
    }
    torch = process.loaded_torch()
    if torch is not None:
        facts.update(_describe_torch(torch))
    jax = clocks.jax_in_use()
    if jax is not None and facts.get("device", "cpu") == "cpu":
        facts["device"] = jax.local_devices()[0].device_kind
    return facts


def _imported_packages() -> dict[str, str]:
    standard_library = os.path.dirname(os.__file__)
    versions = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some packages deprecate __version__.
        for name, module in sorted(sys.modules.copy().items()):
            if "." in name or name.startswith("_"):
                continue
            # A lazy module may raise anything when it is asked.
            with contextlib.suppress(Exception):
                file, version = module.__file__ or "", module.__version__
                is_standard = file.startswith(standard_library) and "-packages" not in file
                if isinstance(version, str) and not is_standard:
                    versions[name] = str(version)[:_LONGEST_VERSION]
    return dict(list(versions.items())[:_MOST_PACKAGES])


def _describe_torch(torch: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "cudnn": None,
        "nccl": None,
        "device": "cpu",
        "torch_threads": torch.get_num_threads(),
        "ranks_joined": ranks.count_joined(),
    }
    cuda = cuda_in_use()
    if cuda is None:
        return facts
    facts["device"] = cuda.get_device_name(busiest_device(cuda))
    # Builds without these libraries raise, and newer ones do if the two ways to set TF32 were mixed.
    readers = {
        "cudnn": lambda: torch.backends.cudnn.version(),
        "nccl": lambda: ".".join(map(str, cuda.nccl.version())),
        "cudnn_benchmark": lambda: torch.backends.cudnn.benchmark,
        "cudnn_tf32": lambda: torch.backends.cudnn.allow_tf32,
        "matmul_tf32": lambda: torch.backends.cuda.matmul.allow_tf32,
    }
    for name, read in readers.items():
        with contextlib.suppress(AttributeError, RuntimeError, TypeError):
            facts[name] = read()  # type: ignore[no-untyped-call]
    return facts
