"""Hands a Python process of a trial over to a fork of the warm process, if that is the same in all that matters.

It is apart from the `trawl` package, so that a process which only waits need not import that.
"""

from __future__ import annotations

import array
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import Any, NoReturn

# These differ between trials, or between the steps of a job, and say nothing to an import.
OWN_PREFIXES = ("TRAWL_", "SLURM_STEP", "SLURM_SRUN_", "SLURM_TASK_PID", "SLURM_PMI", "PMIX_", "MASTER_PORT")
_OWN_NAMES = ("_", "OLDPWD", "SHLVL")
_PASSED_ON = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
STREAMS = (0, 1, 2)
# In a fork: the command line of the process that handed over.
original_command: list[str] = []


def shared_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(OWN_PREFIXES) and name not in _OWN_NAMES
    }


def command_line() -> list[str]:
    if original_command:
        return original_command
    with open("/proc/self/cmdline", "rb") as file:
        return [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]


def open_descriptors() -> set[int]:
    listed = map(int, os.listdir("/proc/self/fd"))
    return {number for number in listed if os.path.lexists(f"/proc/self/fd/{number}")}


def surroundings() -> list[str]:
    """What a fork could not take on: a container, open files, a policy for memory, or a priority."""
    found = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "user", "pid", "net")]
    for number in sorted(open_descriptors() - set(STREAMS)):
        found.append(f"{number} {os.readlink(f'/proc/self/fd/{number}')}")
    with suppress(OSError, IndexError), open("/proc/self/numa_maps") as maps:
        found.append(maps.readline().split()[1])
    return [*found, str(os.getpriority(os.PRIO_PROCESS, 0))]


def describe() -> dict[str, Any] | None:
    """This process, before its program has begun. None if it is of a kind that always starts cold."""
    words = command_line()
    at = len(words) - len(sys.argv)
    is_module = sys.argv[0] == "-m"
    if at < 1 or (
        words[at - 1] != "-m" if is_module else words[at] != sys.argv[0] or not os.path.isfile(words[at])
    ):
        return None
    if words[at].endswith((".pyc", ".zip", ".pyz")) or sys.flags.inspect:
        return None
    # Ranks are not all alike, and a rank's launcher may have left it a connection.
    if "TORCHELASTIC_RUN_ID" in os.environ or os.environ.get("WORLD_SIZE", "1") != "1":
        return None
    return {
        "interpreter": [sys.executable, *words[1 : at - is_module]],
        "main": words[at],
        "is_module": is_module,
        "variables": shared_variables(),
        "cwd": os.getcwd(),
        "cpus": sorted(os.sched_getaffinity(0)),
        "surroundings": surroundings(),
    }


def socket_address(folder: int) -> str:
    """The folder's own name may be too long for a socket."""
    return f"/proc/self/fd/{folder}/socket"


def _status_field(name: str) -> str:
    with open("/proc/self/status") as status:
        return next(line.split()[1] for line in status if line.startswith(name))


def _end_like(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        with suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1)


def _ask_for_fork(link: socket.socket, folder: str) -> tuple[int, bool]:
    import resource

    kinds = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
    request = {
        "arguments": sys.argv[1:],
        "command": command_line(),
        "environment": dict(os.environ),
        "leads_group": os.getpgrp() == os.getpid(),
        "limits": [(kind, resource.getrlimit(kind)) for kind in kinds],
        "tracer": int(_status_field("TracerPid:")),
        "umask": int(_status_field("Umask:"), 8),
    }
    descriptor = os.open(folder, os.O_PATH)
    try:
        link.connect(socket_address(descriptor))
    finally:
        os.close(descriptor)
    link.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", STREAMS))])
    link.sendall(json.dumps(request).encode() + b"\n")
    with link.makefile("rb", buffering=0) as replies:
        fork = int(replies.readline())
        # The trial's tracer takes this for a request to trace that process.
        os.truncate("/dev/trawl/adopt", fork)
        link.sendall(b"go\n")
        if replies.readline() != b"ready\n":
            raise OSError("the fork could not join the trial")
    return fork, os.getpgrp() == os.getpid()


def _wait_for(fork: int, leads_group: bool, link: socket.socket) -> NoReturn:
    def pass_on(number: int, frame: object) -> None:
        with suppress(OSError):
            os.kill(-fork if leads_group else fork, number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    # The program may have begun, so there is no way back to a cold start.
    with suppress(OSError, ValueError):
        _end_like(int(link.makefile("rb").readline()))
    os.write(2, b"trawl: the warm process has gone\n")
    os._exit(1)


def _first_difference(one: dict[str, Any], other: dict[str, Any]) -> str:
    name = min(key for key in {*one, *other} if one.get(key) != other.get(key))
    return "$" + _first_difference(one[name], other[name]) if name == "variables" else name


def hand_over() -> dict[str, Any] | None:
    """Returns only if the program is to start cold: with `describe()`, if its imports are to be recorded."""
    folder = os.environ["TRAWL_WARM"]
    try:
        own = describe()
        if own is None or not os.path.exists(f"{folder}/ready"):
            return own
        with open(f"{folder}/ready") as ready:
            warm = json.load(ready)
        if (warm["main"], warm["interpreter"]) != (own["main"], own["interpreter"]):
            return None
        if warm != own:
            raise ValueError(f"{_first_difference(warm, own)} differs from the warm process's")
        # The warm process has one fork for each trial.
        os.close(os.open(f"{folder}/claim", os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        with socket.socket(socket.AF_UNIX) as link:
            _wait_for(*_ask_for_fork(link, folder), link)
    except (OSError, ValueError) as error:
        os.write(2, f"trawl: Python starts cold: {error}\n".encode())
        return None
