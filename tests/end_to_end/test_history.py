"""The benchmark page."""

import subprocess

from project import acts
from pytest import approx
from tables import AWKWARD, assert_stays_text, exported_row

DAY = 86400


def result(sweep, number, rate, day, commit, gpu="a100", card="NVIDIA A100", **fields):
    return exported_row(
        sweep,
        number,
        rate,
        gpu=gpu,
        ended=1_700_000_000 + day * DAY,
        builtin_model="resnet50",
        measurements={"step_s": 100 / rate},
        provenance={"git_commit": commit * 40, "git_dirty": commit == "c", "gpu_model": card, "torch": "2.4"},
        **fields,
    )


SWEEPS = [
    [result("s1", 1, 50, 0, "a", "k80", "Tesla K80"), result("s1", 2, 1000, 0, "a")],
    [result("s2", 1, 2000, 1, "b")],
    [
        result("s3", 1, 1200, 2, "b"),
        result("s3", 2, 1300, 2, "b"),
        result("s3", 3, 1280, 2, "b", params={"x": 2}),
        result("s3", 4, 9000, 2, "b", params={"x": 3}, state="pruned"),
        result("s3", 5, 8000, 2, "b", stage="data", mode="noop"),
    ],
    [result("s4", 1, 1400, 3, "c")],
]


def import_all(project, sweeps, store):
    for rows in sweeps:
        project.trawl("import", project.write("rows.json", rows), "--label", "lab", "--store", store)
    return project.trawl("history", "--format", "md", "--store", store).stdout


def test_the_page_keeps_old_hardware_and_a_new_result_changes_no_other_line(project):
    page = import_all(project, SWEEPS[:3], "one")
    end = " cpus=4 x=1 | 2.4 | net | imported from lab |"
    assert [line for line in page.splitlines() if line.startswith(("## ", "| lab"))] == [
        "## resnet50 (train)",
        "| lab, a100 | NVIDIA A100 | aaaaaaaaaa | 2023-11-14 | 1,000 | ±0.5% | 0.1 |" + end,
        "| lab, a100 | NVIDIA A100 | bbbbbbbbbb | 2023-11-16 | 1,280 | ±0.5% | 0.0781 |"
        + end.replace("x=1", "x=2"),
        "| lab, k80 | Tesla K80 | aaaaaaaaaa | 2023-11-14 | 50 | ±0.5% | 2 |" + end,
        "## resnet50 (noop)",
        "| lab, a100 | NVIDIA A100 | bbbbbbbbbb | 2023-11-16 | 8,000 | ±0.5% | 0.0125 |" + end,
    ]
    longer = import_all(project, SWEEPS[3:], "one")
    assert (
        [line for line in longer.splitlines() if "cccccccccc+" not in line]
        == page.splitlines()
        != longer.splitlines()
    )
    project.environment["TZ"] = "Pacific/Kiritimati"
    assert import_all(project, reversed(SWEEPS), "other") == longer
    rows = project.json("history", "--store", "one", "--where", "gpu=k80", "--columns", "model,s_per_batch")
    assert rows == [{"model": "resnet50", "s_per_batch": 2}]


def test_a_real_sweep_has_its_commit_and_machine(project):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "workload.py"], ["commit", "-m", "first"]):
        subprocess.run([*git, *command], cwd=project.folder, check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=project.folder, text=True).strip()
    project.sweep(acts("fine", "crash"), name="net")
    project.trawl("run", "sweep.yaml")
    (row,) = project.json("history")
    assert (row["model"], row["commit"], row["dirty"], row["devices"]) == ("net", commit, False, 1)
    assert (row["samples_per_s"], row["s_per_batch"]) == approx((10, 1))
    assert row["hardware"] == project.rows()[0]["provenance"]["cpu_model"]


def test_users_text_stays_text(project, trackers):
    rows = [exported_row("s1", number, 100, params={"model": text}) for number, text in enumerate(AWKWARD)]
    project.trawl("import", project.write("rows.json", rows))
    assert_stays_text(project, trackers, ["history"], AWKWARD)
