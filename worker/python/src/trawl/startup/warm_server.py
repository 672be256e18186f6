"""The warm process. It does the imports that a cold trial recorded, and then forks once for each trial.

A fork leaves this process's tracer for its trial's, takes on the streams, variables and arguments of the process
that asked for it, and runs the program.
"""

from __future__ import annotations

import array
import ctypes
import importlib
import json
import os
import resource
import runpy
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

import trawl_warm

import trawl
from trawl import boot, cuda, frameworks, patching, trackers
from trawl.startup.imports import ImportHook, changes_since, installed_place

_SET_PTRACER = 0x59616D61
# Importing these starts MPI, or lets a tracker read its settings. W&B's are there from the start.
_NEVER_WARM = {"mpi4py", "horovod", *trackers.PACKAGES} - {"wandb"}


@contextmanager
def _watching_for_trial_values(doubts: list[str]) -> Iterator[None]:
    """A module that reads its arguments when it is imported would keep the wrong ones."""

    class Arguments(list):  # type: ignore[type-arg]
        def __getitem__(self, index: Any) -> Any:
            if index != 0:
                doubts.append("reads the program's arguments")
            return super().__getitem__(index)

        def __iter__(self) -> Any:
            doubts.append("reads the program's arguments")
            return super().__iter__()

    def look_up(environment: Any, name: str) -> Any:
        if isinstance(name, str) and name.startswith(trawl_warm.OWN_PREFIXES):
            doubts.append(f"reads ${name}")
        return original(environment, name)

    kind: Any = type(os.environ)
    original, arguments = kind.__getitem__, sys.argv
    kind.__getitem__, sys.argv = look_up, Arguments(arguments)
    try:
        yield
    finally:
        kind.__getitem__, sys.argv = original, arguments


def _threads_that_a_fork_would_lose() -> int:
    """OpenBLAS starts threads when it is loaded, but ends them for a fork, and starts them again when needed."""
    if len(os.listdir("/proc/self/task")) > 1:
        child = os.fork()
        if child == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) - 1


def _find_doubt(inherited: set[int]) -> str | None:
    if cuda.cuda_in_use():
        return "starts CUDA"
    if found := _NEVER_WARM & sys.modules.keys():
        return f"imports {min(found)}"
    # The driver's devices are among these, as soon as anything has asked for a GPU.
    for number in trawl_warm.open_descriptors() - inherited:
        if (name := os.readlink(f"/proc/self/fd/{number}")) not in ("/dev/null", "/dev/urandom"):
            return f"keeps {name} open"
    return "starts a thread" if _threads_that_a_fork_would_lose() else None


def _import_all(path: str, record: dict[str, Any], variables: dict[str, str]) -> list[dict[str, Any]]:
    """Returns those that were done. One that cannot be shared ends the list, and this process starts again."""
    done: list[dict[str, Any]] = []
    inherited = trawl_warm.open_descriptors()
    for entry in record["imports"]:
        name = entry["name"]
        # The program had set a variable by then, or put another package first.
        if changes_since(variables) != entry["changes"] or installed_place(name) != entry["place"]:
            break
        if name.partition(".")[0] in _NEVER_WARM:
            continue
        doubts: list[str] = []
        try:
            with _watching_for_trial_values(doubts):
                __import__(name, {}, {}, entry["names"], 0)
        except (Exception, SystemExit) as error:
            doubts.append(f"raises {type(error).__name__}")
        if doubt := doubts[0] if doubts else _find_doubt(inherited):
            if not done:
                sys.exit(f"importing {name} {doubt}")
            with open(path, "w") as file:
                json.dump({**record, "imports": done}, file)
            for number in trawl_warm.open_descriptors() - inherited:
                os.close(number)
            os.execve(sys.executable, trawl_warm.command_line(), variables)
        done.append(entry)
    return done or sys.exit("the program changes its environment before it imports anything")


class _Guard(ImportHook):
    """Starts again, cold, if this trial's program sets a variable before an import that the cold one did not."""

    def __init__(self, imports: list[dict[str, Any]], request: dict[str, Any], claim: str) -> None:
        super().__init__()
        self._pending = {(entry["name"], *entry["names"]) for entry in imports}
        self._request = request
        self._claim = claim

    def _before(self, name: str, names: list[str]) -> None:
        if (name, *names) not in self._pending:
            return
        self._pending.remove((name, *names))
        if changes_since(self._variables):
            os.truncate(self._claim, 0)
            os.chdir(self._request["cwd"])
            os.execve(
                sys.executable, [sys.executable, *self._request["command"][1:]], self._request["environment"]
            )
        if not self._pending:
            self.remove()


def _join_trial(link: socket.socket, process: dict[str, Any], claim: str) -> dict[str, Any]:
    """Returns the request."""
    streams = array.array("i")
    _, (rights, *_), _, _ = link.recvmsg(1, socket.CMSG_SPACE(len(trawl_warm.STREAMS) * streams.itemsize))
    streams.frombytes(rights[2])
    library = ctypes.CDLL(None)
    with link.makefile("rb") as orders:
        request: dict[str, Any] = {**json.loads(orders.readline()), "cwd": process["cwd"]}
        if request["leads_group"]:
            os.setpgid(0, 0)
        # Many kernels let a process trace only its descendants, unless it is asked to.
        library.prctl(_SET_PTRACER, ctypes.c_ulong(request["tracer"]), 0, 0, 0)
        with suppress(FileNotFoundError):
            os.truncate("/dev/trawl/leave", 0)
        link.sendall(b"%d\n" % os.getpid())
        if orders.readline() != b"go\n":
            raise OSError("the trial's tracer did not take this process")
    with suppress(AttributeError):
        library.trawl_map_hints()
    os.chdir(process["cwd"])
    os.umask(request["umask"])
    for kind, limits in request["limits"]:
        resource.setrlimit(kind, limits)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with open(claim, "w") as file:
        file.write("warm")
    link.sendall(b"ready\n")
    link.close()
    return request


def _take_on(request: dict[str, Any], process: dict[str, Any], set_by_imports: dict[str, str | None]) -> None:
    os.environ.clear()
    os.environ.update(request["environment"])
    for name, value in set_by_imports.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    sys.argv[:] = ["-m" if process["is_module"] else process["main"], *request["arguments"]]
    trawl_warm.original_command[:] = request["command"]
    if hasattr(sys, "orig_argv"):
        vars(sys)["orig_argv"] = request["command"]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(
            0, os.getcwd() if process["is_module"] else os.path.dirname(os.path.realpath(process["main"]))
        )
    importlib.invalidate_caches()
    # NumPy would give every trial the same numbers.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    boot.join_trial.cache_clear()
    trawl._trial = boot.join_trial()
    boot.start()


def _run_program(process: dict[str, Any]) -> None:
    if process["is_module"]:
        vars(runpy)["_run_module_as_main"](process["main"])
        return
    path = os.path.abspath(process["main"])
    names = vars(sys.modules["__main__"])
    names.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, names)


def _fork_for_each_trial(folder: str, process: dict[str, Any]) -> socket.socket:
    """Returns only in a fork, with its link to the process that asked for it."""
    descriptor = os.open(folder, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(trawl_warm.socket_address(descriptor))
        listener.listen()
        os.close(descriptor)
        with open(f"{folder}/ready.draft", "w") as ready:
            json.dump(process, ready)
        os.rename(f"{folder}/ready.draft", f"{folder}/ready")
        while True:
            link, _ = listener.accept()
            fork = os.fork()
            if fork == 0:
                return link
            _, status = os.waitpid(fork, 0)
            with suppress(OSError), link:
                link.sendall(b"%d\n" % status)


def serve() -> None:
    path = sys.argv.pop()
    with open(path) as file:
        record = json.load(file)
    process, folder = record["process"], os.path.dirname(path)
    if trawl_warm.surroundings() != process["surroundings"]:
        sys.exit("the program runs in a container, or with its own open files, priority or memory policy")
    os.sched_setaffinity(0, process["cpus"])
    sys.argv[0] = process["main"]
    sys.path[:] = filter(None, sys.path)
    variables = trawl_warm.shared_variables()
    imports = _import_all(path, record, variables)
    set_by_imports = changes_since(variables)
    patching.preloaded[:] = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    frameworks.known()
    importlib.import_module("trawl.startup.job_script")
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    link = _fork_for_each_trial(folder, process)
    try:
        request = _join_trial(link, process, f"{folder}/claim")
    except (OSError, ValueError):
        os._exit(1)
    _take_on(request, process, set_by_imports)
    _Guard(imports, request, f"{folder}/claim").install()
    _run_program(process)
