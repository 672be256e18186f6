"""docs/walkthrough.ipynb, run by Jupyter's own client."""

import json
import re
import subprocess

from project import PROGRAMS, ROOT

NOTEBOOK = ROOT / "docs/walkthrough.ipynb"
EXECUTE = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], as_version=4)
nbclient.execute(notebook, timeout=400, startup_timeout=200)
nbformat.write(notebook, sys.argv[2])
"""


def outputs(path):
    return [output for cell in json.loads(path.read_text())["cells"] for output in cell.get("outputs", [])]


def printed(path):
    return "".join("".join(o.get("text") or o["data"]["text/plain"]) for o in outputs(path))


def test_the_notebook_runs_a_sweep_and_reads_its_results(project, trackers):
    executed = project.folder / "executed.ipynb"
    environment = project.environment | {
        "PATH": f"{PROGRAMS}:{trackers.parent}:{project.environment['PATH']}",
        **{name: str(project.scratch / name) for name in ["IPYTHONDIR", "JUPYTER_DATA_DIR"]},
    }
    command = [trackers, "-c", EXECUTE, NOTEBOOK, executed]
    result = subprocess.run(command, cwd=NOTEBOOK.parent, env=environment, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert "The slower part is loading." in printed(executed)
    assert re.search(r"Use .*num_workers=\d", printed(executed))
    assert any("image/png" in output.get("data", {}) for output in outputs(executed))


def test_its_saved_outputs_name_no_folder():
    assert "The slower part is" in printed(NOTEBOOK)
    assert not re.search(r"(?<![\w.])/\w+/", printed(NOTEBOOK))
