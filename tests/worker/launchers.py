"""Starts the ranks of one trial on this machine."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor


def rank_variables(count):
    """For each rank, what torchrun would set."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = str(unused.getsockname()[1])
    shared = {
        "WORLD_SIZE": count,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
    }
    ranks = [shared | {"RANK": rank, "LOCAL_RANK": rank} for rank in range(count)]
    return [{name: str(value) for name, value in variables.items()} for variables in ranks]


def on_ranks(count, action):
    """The results of `action(rank, variables)`, all run at once."""
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count), rank_variables(count)))


def mpiexec_of(programs, count):
    """A launcher that runs each rank in a subfolder, or None if the programs were built without MPI."""
    cache = programs.parent / "CMakeCache.txt"
    settings = dict(re.findall(r"^(\w+):\w+=(.*)$", cache.read_text() if cache.exists() else "", re.M))
    if settings.get("TRAWL_MPI") != "ON":
        return None
    script = 'export RANK=${PMI_RANK:-$OMPI_COMM_WORLD_RANK}; mkdir -p $RANK && cd $RANK && exec "$@"'
    return [
        settings["MPIEXEC_EXECUTABLE"],
        "-n",
        str(count),
        "env",
        f"WORLD_SIZE={count}",
        "sh",
        "-c",
        script,
        "-",
    ]
