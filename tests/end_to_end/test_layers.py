"""Dependencies between the source folders point one way (docs/internals/architecture.md)."""

import graphlib
import re

from project import ROOT

# A folder may include those of earlier layers, and no other of its own layer.
ORCHESTRATOR = [
    ["scheduler/traits", "http"],
    ["spec"],
    ["store"],
    ["plan", "scheduler", "remote"],
    ["analysis"],
    ["control", "output", "importing"],
    ["publish"],
    ["cli"],
]
WORKER = [["base"], ["data/loading"], ["data/images"], ["data/sets"], ["data/packing", "models"], ["train"]]
LAYERS = {"orchestrator": ORCHESTRATOR, "worker": WORKER}
# The runner is a program of its own, which shares nothing with the built-in worker but common/.
APART = ["common", "worker/runner"]
# Each of these chooses among the implementations of the interface that its own header declares.
FACTORIES = [
    "worker/models/model.cpp",
    "worker/train/ranks/communicator.cpp",
]


def allowed_folders():
    allowed = {folder: set() for folder in APART}
    for top, layers in LAYERS.items():
        below = set()
        for layer in layers:
            folders = {f"{top}/{name}" for name in layer}
            allowed |= dict.fromkeys(folders, below)
            below = below | folders
    return {folder: others | {folder, "common"} for folder, others in allowed.items()}


def folder_of(path):
    """The innermost that has a layer."""
    return max(
        (folder for folder in allowed_folders() if path.startswith(folder + "/")), key=len, default=None
    )


def includes():
    """Of the project's own headers: the file, and what it includes."""
    for top in ["common", "orchestrator", "worker"]:
        for path in [*(ROOT / top).rglob("*.h"), *(ROOT / top).rglob("*.cpp")]:
            own = r'^\s*#\s*include (?:"(.+)"|<((?:common|orchestrator|worker)/.+)>)'
            for quoted, bracketed in re.findall(own, path.read_text(), re.MULTILINE):
                yield str(path.relative_to(ROOT)), quoted or bracketed


def test_no_folder_includes_one_that_stands_above_or_beside_it():
    allowed, found = allowed_folders(), list(includes())
    assert ("orchestrator/cli/main.cpp", "common/error.h") in found
    assert [source for source, _ in found if not folder_of(source)] == [], "give the new folder a layer"
    assert [pair for pair in found if folder_of(pair[1]) not in allowed[folder_of(pair[0])]] == []


def test_no_files_include_each_other_in_a_circle():
    """A header and its source count as one."""
    order = graphlib.TopologicalSorter()
    for source, header in includes():
        user, used = source.rpartition(".")[0], header.rpartition(".")[0]
        if user != used and source not in FACTORIES:
            order.add(user, used)
    # It raises CycleError, which names the files.
    files = list(order.static_order())
    assert files.index("common/error") < files.index("orchestrator/cli/main")


def test_only_the_schedulers_own_folder_names_slurm_or_pbs():
    names = re.compile(r"slurm|pbs|sbatch|salloc|squeue|sacct|sinfo|scancel|scontrol|qsub|qstat|qdel", re.I)
    # A released key of site files, and the programs that a workload's command may not start with.
    excused = re.compile(r"slurm_cluster|kJobSubmitters = .*")
    naming = {
        path.relative_to(ROOT / "orchestrator")
        for path in (ROOT / "orchestrator").rglob("*")
        if path.is_file() and names.search(excused.sub("", path.read_text()))
    }
    assert naming and [str(path) for path in naming if path.parts[0] != "scheduler"] == []
