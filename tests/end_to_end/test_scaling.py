"""Speed-up, efficiency, and the size at which more stops paying."""

import pytest
from test_advice import answers, sweep
from test_waits import import_history, sacct_row


def test_weak_and_strong_scaling_are_separate_series(project):
    sizes = {"resources.ranks_per_node": [1, 2, 4]}
    stages = [
        {"name": "weak", "sweep": sizes},
        {"name": "strong", "params": {"global_batch_size": 100}, "sweep": sizes},
    ]
    # A batch of 100 takes a CPU 10 s, and each further rank adds 2.5 s.
    sweep(project, stages, None, exchange=2.5)
    project.trawl("run", "sweep.yaml")
    rows = project.json("export", "--table", "scaling")
    assert [(row["kind"], row["ranks"], row["speedup"], row["efficiency"], row["pays"]) for row in rows] == [
        (kind, ranks, pytest.approx(speedup), pytest.approx(speedup / ranks), pays)
        for kind, ranks, speedup, pays in [
            ("weak", 1, 1, True),
            ("weak", 2, 20 / 12.5, True),
            ("weak", 4, 40 / 17.5, True),
            ("strong", 1, 1, True),
            ("strong", 2, 10 / 7.5, True),
            ("strong", 4, 1, False),
        ]
    ]
    advice = answers(project)
    assert (advice["scaling"]["verdict"], advice["request"]["resources"]["ranks_per_node"]) == ("pays", 4)
    assert "(strong) pays up to 2 ranks" in advice["scaling"]["evidence"][-1]


def test_twice_the_ranks_are_not_advised_for_a_gain_within_the_tolerance(project):
    sweep(project, [{"sweep": {"resources.ranks_per_node": [1, 2]}}], None, exchange=9.6)
    project.trawl("run", "sweep.yaml")
    advice = answers(project)
    assert (advice["scaling"]["verdict"], advice["request"]["resources"]["ranks_per_node"]) == (
        "does_not_pay",
        1,
    )


def test_a_second_node_pays_only_for_a_job_that_outlasts_its_wait(project, slurm):
    sweep(project, [{"sweep": {"resources.nodes": [1, 2]}}], slurm.site(), exchange=2.5)
    project.trawl("run", "sweep.yaml")
    history = [
        sacct_row(10**6 + 10 * hours + n, None, 3 * 3600, minutes=60 * hours, nodes=2)
        for hours in [1, 3, 12, 24]
        for n in range(5)
    ]
    import_history(project, history)
    # One node does 10 samples a second and two do 16, so three hours are made up after 288,000.
    for samples, nodes, verdict in [(200_000, 1, "does_not_pay"), (400_000, 2, "pays")]:
        advice = answers(project, "--samples", samples)
        assert (advice["scaling"]["verdict"], advice["request"]["resources"]["nodes"]) == (verdict, nodes)
        assert advice["which_gpu"]["figures"]["flips"][0]["samples"] == pytest.approx(288_000, rel=0.02)
        lines = advice["request"]["directives"]
        assert f"#SBATCH --nodes={nodes}" in lines
        slurm.ask(
            "sbatch", "--test-only", project.write("job.sh", "\n".join(["#!/bin/bash", *lines, "true\n"]))
        )
