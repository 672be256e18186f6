"""What a job is charged, and what sharing a GPU gains."""

import sys

import pytest
from simulated import answer, local_site, simulate

TYPES = [{"name": "start", "baseline": True, "gpus": "l40s"}, {"name": "gpus", "gpus": "all"}]
RGUS = {"unit": "RGU-hours", "gpus": {"h100": 12.2, "l40s": 10.36}}


@pytest.mark.parametrize(("speed_up", "cheapest"), [(1.1, "l40s"), (2, "h100")])
def test_the_faster_card_is_the_cheaper_only_if_it_makes_up_for_its_price(project, speed_up, cheapest):
    simulate(
        project, f"1000 * ({speed_up} if gpu == 'h100' else 1)", TYPES, local_site("l40s", "h100", cost=RGUS)
    )
    advice = project.json("advise", "--samples=3.6e7")
    assert advice["request"]["gpu"] == "h100"
    costs = {
        row["gpu"]: (row["cost"], row["cost_unit"])
        for row in answer(advice, "which_gpu")["figures"]["candidates"]
    }
    assert costs["l40s"] == (pytest.approx(103.6, rel=0.01), "RGU-hours")
    assert costs["h100"] == (pytest.approx(122 / speed_up, rel=0.01), "RGU-hours")
    assert answer(advice, "cost")["verdict"] == ("same" if cheapest == "h100" else "differs")
    assert project.json("advise", "--samples=3.6e7", "--goal=cheapest")["request"]["gpu"] == cheapest
    assert "cheapest" in project.trawl("advise", "--goal=cheapst", status=2).stderr


def test_cpus_that_raise_the_bill_are_named(project):
    prices = {"unit": "RGU-hours", "gpu": 1, "cpu": 1, "combine": "largest"}
    simulate(project, "1000", TYPES, local_site("l40s", cost=prices), resources={"cpus": 2})
    assert "the CPUs raise the bill to 2" in answer(project.json("advise"), "cost")["next_step"]


# Its steps are real, so copies of it contend for real.
PROGRAM = """
import json, os, sys, time
with open(os.environ["TRAWL_EVENTS"], "a", buffering=1) as events:
    while not os.path.exists(os.environ["TRAWL_STOP"]):
        began, until = time.monotonic(), time.process_time() + 0.02
        if sys.argv[1] != "computes":
            time.sleep(0.02)
        while sys.argv[1] == "computes" and time.process_time() < until:
            pass
        if sys.argv[1] == "crashes" and os.environ["TRAWL_EVENTS"].endswith(".1"):
            raise MemoryError("no room for a second")
        print(json.dumps({"event": "step", "samples": 2, "seconds": time.monotonic() - began + 1e-6}), file=events)
        time.sleep(0.001)
"""
BRIEFLY = {"resources": {"cpus": 1}, "measure": {"min_time": "0.5s", "max_time": "1s"}}


def run(project, act, stages, **keys):
    project.write("train.py", PROGRAM)
    project.sweep(stages, workload={"command": [sys.executable, "-S", "train.py", act]}, **BRIEFLY | keys)
    project.trawl("run", "sweep.yaml")
    return project.json("advise")


def test_a_program_that_mostly_sleeps_is_told_to_share_and_its_request_stays_for_one_run(project):
    advice = run(project, "sleeps", None)
    figures = answer(advice, "sharing")["figures"]
    assert (figures["runs_per_gpu"], figures["ratio"]) == (4, pytest.approx(4, rel=0.25))
    assert advice["request"]["resources"]["runs_per_gpu"] is None


def test_copies_that_fill_their_core_get_no_more_done(project):
    stages = [{"name": "sharing", "sweep": {"resources.runs_per_gpu": [1, 4]}}]
    alone, together = answer(run(project, "computes", stages, remeasure=1), "sharing")["figures"]["rows"]
    # Beside other tests, four processes get a larger share of the core than one.
    assert together["samples_per_s"] < 110 and together["samples_per_s"] < 3 * alone["samples_per_s"]


def test_a_copy_that_fails_costs_its_trial(project):
    run(project, "crashes", [{"name": "sharing", "sweep": {"resources.runs_per_gpu": [1, 2]}}])
    assert project.states() == ["done", "oom"]
