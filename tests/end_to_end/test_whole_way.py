"""From a slow job script to a faster one, with nothing simulated."""

import shutil
import subprocess

import pytest
from manual import code_blocks, sessions, untrue_lines
from project import PROGRAMS, ROOT
from simulated import answer

BRIEFLY = [
    "--set=measure={max_time: 1s}",
    "--set=remeasure=1",
    "--set=stages.data.sweep={num_workers: [4]}",
    "--set=stages.gpus.sweep={num_workers: [1, 2]}",
    "--set=stages.tune.sweep={batch_scale: [2]}",
]


def test_a_slow_script_comes_back_faster_and_its_slow_line_is_named(project, pytorch):
    shutil.copytree(ROOT / "sweeps/job_script", project.folder, dirs_exist_ok=True)
    project.environment["XDG_CACHE_HOME"] = str(project.scratch)
    said = project.trawl("run", "job.sh", "--cluster=local", *BRIEFLY).stdout
    assert "num_workers=2" in said and not (project.folder / "model.pt").exists()
    outputs = {
        "trawl run job.sh": said,
        "trawl advise -o faster.sh": project.trawl("advise", "-o", "faster.sh").stdout.replace(
            f"{PROGRAMS}/", ""
        ),
    }
    for page in ["README.md", "docs/guides/job-scripts.md"]:
        samples = [
            sample
            for kind, block in code_blocks(ROOT / page)
            if kind == "console"
            for sample in sessions(block)
        ]
        assert (
            samples
            and [line for command, shown in samples for line in untrue_lines(shown, outputs[command])] == []
        )

    advice = project.json("advise")
    gain = advice["request"]["gain"]
    assert gain["confirmed"] and gain["beyond_noise"] and gain["ratio"] > 2
    (kept,) = [rung for rung in answer(advice, "speed_ups")["figures"]["rungs"] if rung["kept"]]
    assert kept["ratio"] == pytest.approx(gain["ratio"], rel=0.2)
    slowest = answer(advice, "slow_code")["figures"]["lines"][0]
    assert slowest["file"].endswith("train.py") and slowest["source"] in ("time.sleep(0.04)", "log(loss)")

    rate = float(
        subprocess.check_output(["bash", "faster.sh"], cwd=project.folder, env=project.environment).split()[0]
    )
    assert (project.folder / "model.pt").exists()
    assert rate == pytest.approx(gain["samples_per_s"], rel=0.2)
    assert rate > 1.8 * gain["baseline_samples_per_s"]
