"""Dependencies between the source folders point one way (docs/architecture.md)."""

import re

from project import ROOT

# A folder may include those of earlier layers, and no other of its own layer.
ORCHESTRATOR = [
    ["spec"],
    ["store"],
    ["plan", "scheduler", "remote"],
    ["analysis"],
    ["control", "output", "importing"],
    ["publish"],
    ["cli"],
]
# The models and their training are one layer, since both stand on LibTorch.
WORKER = {"runner": [], "data": [], "models": ["data", "train"], "train": ["data", "models"]}


def folder_of(path):
    parts = path.split("/")
    return parts[0] if parts[0] == "common" else "/".join(parts[:2])


def allowed_folders():
    allowed = {f"worker/{name}": {f"worker/{other}" for other in others} for name, others in WORKER.items()}
    below = set()
    for layer in ORCHESTRATOR:
        folders = {f"orchestrator/{name}" for name in layer}
        allowed |= dict.fromkeys(folders, below)
        below = below | folders
    return {folder: others | {folder, "common"} for folder, others in allowed.items()} | {
        "common": {"common"}
    }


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
    assert {folder_of(source) for source, _ in found} <= set(allowed), "give the new folder a layer"
    assert [pair for pair in found if folder_of(pair[1]) not in allowed[folder_of(pair[0])]] == []
