"""Spending less: adaptive search, the largest batch, measuring leaders again, and reuse."""

import json
import subprocess

import pytest
from project import COMMAND, PROGRAMS, ROOT, wait_until

WORKERS = {"from": 1, "to": 20}


def runs_of(project, name):
    return [run["params"][name] for run in project.runs()]


def test_adaptive_search_finds_the_best_of_each_landscape_in_a_tenth_of_the_grids_time():
    recorded = ROOT / "tests/benchmarks/recorded_space/results.json"
    lines = subprocess.check_output([PROGRAMS / "trawl-search-probe", "5", recorded]).splitlines()
    assert len(lines) == 6
    for landscape in map(json.loads, lines):
        assert len(landscape["rates"]) >= 400
        for outcome in landscape["outcomes"]:
            assert outcome["quality"] >= 0.97, landscape["name"]
            assert outcome["seconds"] <= landscape["grid_seconds"] / 10, landscape["name"]


def test_an_adaptive_search_on_slurm_queues_once_and_hands_its_winner_on(project, slurm):
    sweep = {"num_workers": WORKERS, "batch_size": {"from": 16, "to": 320, "step": 16}}
    stages = [{"name": "search", "search": "adaptive", "gpus": "a100l", "sweep": sweep}, {"name": "after"}]
    project.sweep(stages, slurm.site(), remeasure=3)
    planned = project.json("plan", "sweep.yaml")["stages"][0]["trials"]
    (best,) = project.json("run", "sweep.yaml")
    assert (best["stage"], best["params"]) == ("after", {"num_workers": 4, "batch_size": 128})
    rows = project.rows()[:-1]
    assert len(rows) == len({json.dumps(row["params"]) for row in rows}) < planned < 400
    assert project.json("status")["clusters"][0]["stages"][0]["trials"] == len(rows)
    assert len(project.jobs()) == 1


def test_a_search_prunes_the_losers_and_goes_on_in_the_next_job(project):
    stage = {"search": "adaptive", "sweep": {"num_workers": [1, 4, 9, 10, 11, 12]}}
    stage["measure"] = {"max_time": "1h"}
    project.sweep([stage], params={"act": "until_stopped", "sleep": 1.5}, resources={"time": "9s"})
    (best,) = project.json("run", "sweep.yaml")
    assert best["params"]["num_workers"] == 4
    assert sorted(row["params"]["num_workers"] for row in project.rows()) == [1, 4, 9, 10, 11, 12]
    assert len(project.jobs()) > 1
    pruned = [row for row in project.rows() if row["state"] == "pruned"]
    assert pruned and all(row["samples_per_s"] < best["samples_per_s"] for row in pruned)
    assert "No trial" in project.trawl("retry").stdout


def test_a_requeued_search_remembers_what_it_had_tried(project, slurm):
    stage = {
        "search": "adaptive",
        "gpus": "a100l",
        "seed": 1,
        "sweep": {"act": ["a", "b", "c", "d", "e", "gate"]},
    }
    project.sweep([stage], slurm.site(partition="long"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    assert len(project.runs()) > 1
    wait_until(lambda: [row for row in project.rows() if row["params"].get("act") == "gate"])
    slurm.ask("scancel", slurm.occupy("--partition=main", "--gres=gpu:a100l:1"))
    project.open_gate()
    project.trawl("resume")
    assert sorted(runs_of(project, "act")) == ["a", "b", "c", "d", "e", "gate", "gate"]
    assert sorted(row["params"]["act"] for row in project.rows()) == ["a", "b", "c", "d", "e", "gate"]


def test_the_largest_batch_is_found_and_handed_on(project):
    project.sweep([{"sweep": {"batch_size": "max"}}, {"name": "after"}], params={"act": "fit"})
    project.trawl("run", "sweep.yaml")
    assert [(row["state"], row["params"]["batch_size"]) for row in project.rows()] == [("done", 296)] * 2


def test_the_search_for_a_batch_gives_up_at_once_on_a_program_that_is_broken(project):
    project.sweep([{}], params={"act": "segfault", "batch_size": "max"})
    assert "signal 11" in project.trawl("run", "sweep.yaml", status=1).stderr
    assert len(project.runs()) == 1
    assert project.rows()[0]["params"]["batch_size"] == "max"


def test_the_search_for_a_batch_ends_near_the_size_of_the_data(project):
    project.sweep([{}], params={"act": "small_data", "batch_size": "max"})
    assert 1000 <= project.json("run", "sweep.yaml")[0]["params"]["batch_size"] < 1120


def test_a_winner_whose_second_run_fails_says_so(project):
    project.sweep([{"sweep": {"act, num_workers": [["only_once", 4], ["fine", 9]]}}], remeasure=3)
    (best,) = project.json("run", "sweep.yaml")
    assert (best["state"], best["params"]["act"]) == ("done", "only_once")
    assert "second_run_failed" in best["flags"]


def test_no_larger_batch_runs_after_a_smaller_ran_out_of_memory(project):
    project.sweep([{"sweep": {"batch_size": [256, 512, 1024]}}], params={"act": "fit"})
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done", "oom", "oom"]
    assert "batch_size=512 ran out of memory" in project.rows()[2]["cause"]
    assert runs_of(project, "batch_size") == [256, 512]


@pytest.mark.parametrize("order", [[1, 2], [2, 1]])
def test_running_first_does_not_lose_a_trial_its_tie(project, order):
    project.sweep([{"sweep": {"x": order}}], params={"act": "slow_at_first"}, remeasure=3)
    (best,) = project.json("run", "sweep.yaml")
    first, second = project.rows()
    assert (best["params"]["x"], best["ties"]) == (1, 1)
    assert first["samples_per_s"] == second["samples_per_s"] == pytest.approx(10)
    assert first["measurements"]["first_samples_per_s"] == pytest.approx(1)
    assert "runs_differ" not in first["flags"], "a cold start is no sign of a contended node"
    assert "measured again" in project.trawl("logs", "a1").stdout
    rows = project.rows()
    project.trawl("rebuild")
    assert project.rows() == rows


def test_reuse_runs_only_what_is_new_until_the_code_changes(project):
    def run(workers, *options):
        project.write("runs.jsonl", "")
        stages = [{"sweep": {"num_workers": workers}}, {"name": "after", "params": {"later": 1}}]
        project.sweep(stages, workload={"command": [*COMMAND, "--config=config.json"]})
        assert project.json("run", "sweep.yaml", *options)[0]["params"]["num_workers"] == 4
        return runs_of(project, "num_workers")

    assert run([2, 4], "--reuse") == [2, 4, 4]
    earlier = project.rows()
    assert run([2, 4, 8], "--reuse") == [8]
    reused = project.rows()[0]
    assert (reused["reused_from"], reused["job_id"]) == (earlier[0]["trial_id"], None)
    for field in ["samples_per_s", "ci95", "measurements"]:
        assert reused[field] == pytest.approx(earlier[0][field])
    assert reused["provenance"] == earlier[0]["provenance"]
    assert run([2, 4, 8], "--reuse") == []
    assert run([4]) == [4, 4]
    assert run([4], "--reuse", "--set", "measure.within=1%") == [4, 4]
    for changed in ["workload.py", "config.json"]:
        with (project.folder / changed).open("a") as file:
            file.write("# changed")
        assert run([4], "--reuse") == [4, 4]
