"""Trials with several ranks on one machine."""

import os

import pytest
from project import PROGRAMS, Project
from ranks import RANK_COMMAND, places_of, rows_by, run_ranks, runs_of, survivors, view

ACTS = [
    "die",
    "crash",
    "oom",
    "hog",
    "no_steps",
    "alone",
    "fine",
    "until_stopped",
    "straggle",
    "communicate",
    "only_first_reports",
]
TWO_GPUS = {"name": "lab", "scheduler": "local", "gpus": {"a100": {"device": "1,0,2"}}}
FIRST_CARD, SECOND_CARD = ("GPU-" + "-".join(digit * n for n in [8, 4, 4, 4, 12]) for digit in "1a")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ranks") / "it's a $folder")
    stages = [
        {"baseline": True, "params": {"act": "launch_itself", "launcher": "none"}},
        {"sweep": {"act": ACTS}, "resources": {"mem": "200M"}},
    ]
    run_ranks(project, stages)
    yield project, rows_by(project, "act")
    project.clean_up()


def test_each_rank_knows_its_place_and_has_cpus_of_its_own(swept):
    project, rows = swept
    runs = runs_of(project, rows["fine"])
    assert places_of(runs) == [(0, 0, 0, 2, 2), (1, 1, 0, 2, 2)]
    assert [len(run["cpus"]) for run in runs] == [1, 1]
    assert (runs[0]["cpus"] != runs[1]["cpus"]) == (len(os.sched_getaffinity(0)) > 1)
    assert view(project, "ranks", "cpus", rows["fine"]) == [(str(run["cpus"][0]),) for run in runs]
    assert "[rank 1] hello from 1\n" in project.trawl("logs", rows["fine"]["trial_id"]).stdout


def test_the_rate_is_the_whole_jobs(swept):
    project, rows = swept
    for row in [rows["fine"], rows["launch_itself"]]:
        assert row["samples_per_s"] == pytest.approx(200)
        assert (row["measurements"]["ranks"], row["measurements"]["epoch_samples"]) == (2, 1000)
        assert not {"straggler", "ranks_assumed", "fewer_ranks"} & set(row["flags"])
        assert view(project, "ranks", "samples_per_s", row) == [(pytest.approx(100),)] * 2
    assert rows["only_first_reports"]["samples_per_s"] == pytest.approx(200)
    assert "ranks_assumed" in rows["only_first_reports"]["flags"]
    assert [act for act, row in rows.items() if "ranks_not_joined" in row["flags"]] == ["alone"]


def test_every_rank_gets_the_stop_and_is_heard_after_it(swept):
    project, rows = swept
    assert view(project, "ranks", "exposed_s", rows["until_stopped"]) == [(pytest.approx(0.02),)] * 2
    assert all(ram > 0 for (ram,) in view(project, "ranks", "ram_peak", rows["until_stopped"]))


def test_a_straggler_is_named(swept):
    project, rows = swept
    row = rows["straggle"]
    assert "straggler" in row["flags"] and row["measurements"]["slowest_rank"] == 1
    assert view(project, "ranks", "straggler, round(compute_s, 6), round(waiting_s, 6)", row) == [
        (0, 0.04, 0.06),
        (1, 0.1, 0),
    ]


def test_a_ranks_last_communication_event_is_kept_by_message_size(swept):
    project, rows = swept
    row = rows["communicate"]
    assert view(
        project, "collectives", "rank, source, name, message_bytes, calls, bytes, seconds", row, "rank, calls"
    ) == [
        (rank, "worker", "allreduce", *figures)
        for rank in [0, 1]
        for figures in [(None, 1, 8, 0.75), (1000, 3, 3000, 0.25)]
    ]
    assert view(project, "ranks", "communication_s, exposed_s", row) == [(0.05, 0.025)] * 2


@pytest.mark.parametrize(
    ("act", "state", "cause"),
    [
        ("die", "failed", "was killed by signal 9"),
        ("crash", "failed", "exited with status 1: ValueError: the crash that was asked for"),
        ("oom", "oom", "CUDA out of memory"),
        ("hog", "oom", "more than resources.mem (200M)"),
        ("no_steps", "failed", "reported no steps"),
    ],
)
def test_a_rank_that_fails_is_named_and_all_are_stopped(swept, act, state, cause):
    project, rows = swept
    assert rows[act]["state"] == state
    assert rows[act]["cause"].startswith("rank 1 on ") and cause in rows[act]["cause"]
    assert not survivors(project)


def test_a_rank_that_hangs_is_named_and_the_next_trial_runs(project):
    # On a busy machine, the shorter time may pass before the rank has come to hang.
    for timeout in ["2s", "30s"]:
        run_ranks(
            project, [{"baseline": True, "params": {"act": "freeze"}, "trial_timeout": timeout}, {}], status=1
        )
        hung, fine = project.rows()
        if "was frozen" in hung["cause"]:
            break
    assert (hung["state"], fine["state"]) == ("timeout", "done")
    assert "; rank 1 on " in hung["cause"] and "was frozen" in hung["cause"]
    assert not survivors(project) and not list(project.scratch.glob("*/log"))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
def test_ranks_whose_gpus_are_near_the_same_cpus_do_not_share_them(project):
    site = TWO_GPUS | {"gpus": {"a100": TWO_GPUS["gpus"]["a100"] | {"cpu_map": ["0-1023", "0-1023"]}}}
    run_ranks(project, [{"gpus": "a100"}], site, resources={"gpus_per_node": 2, "cpus": 1})
    first, second = runs_of(project, project.rows()[0])
    assert len(first["cpus"]) == 1 and first["cpus"] != second["cpus"]


def test_a_shared_or_idle_gpu_is_flagged_by_the_ranks_word_or_the_drivers(project):
    for name in ["libnvidia-ml.so.1", "libcuda.so.1"]:
        (project.scratch / name).symlink_to(PROGRAMS / "libfake_nvidia.so")
    project.environment |= {
        "LD_LIBRARY_PATH": str(project.scratch),
        "FAKE_NVIDIA_PROCESSES": str(project.write("processes", "")),
    }
    last_cpu = max(os.sched_getaffinity(0))
    site = TWO_GPUS | {"gpus": {"a100": TWO_GPUS["gpus"]["a100"] | {"cpu_map": [last_cpu, "0-1023"]}}}
    stages = [
        {"sweep": {"cards": ["0/10", "0/01"]}},
        {"sweep": {"named_cards": ["a/b", "a/a"]}},
        {"params": {"cards": "0"}, "resources": {"ranks_per_node": 1}},
    ]
    stages = [stage | {"gpus": "a100", "baseline": True} for stage in stages]
    run_ranks(project, stages, site, resources={"gpus_per_node": 2, "cpus": 1})
    rows = project.rows()
    both = {"shared_gpu", "idle_gpu"}
    assert [both & set(row["flags"]) for row in rows] == [set(), both, set(), both, {"idle_gpu"}]
    assert view(project, "ranks", "gpu_uuid, gpu_utilization", rows[0]) == [
        (FIRST_CARD, 0.05),
        (SECOND_CARD, 0.9),
    ]
    assert view(project, "ranks", "gpu_uuid", rows[2]) == [("GPU-a",), ("GPU-b",)]
    runs = runs_of(project, rows[0])
    assert [run["environment"]["CUDA_VISIBLE_DEVICES"] for run in runs] == ["1,0"] * 2
    assert runs[0]["cpus"] == [last_cpu]


def test_each_variant_has_its_own_setup_and_launcher(project, pytorch):
    variants = {
        "broken": {"setup": ["echo no such environment; false"]},
        "mpi": {"launcher": "mpiexec", "setup": ["export OWN=mpi"]},
        "torch": {"launcher": "torchrun", "env": {"OWN": "{{framework}}"}},
        "plain": {"command": [*RANK_COMMAND, "{{batch_size}}", "{{ranks}}"]},
    }
    workload = {"setup": ["export COMMON='a b'"], "variants": {"framework": variants}}
    run_ranks(
        project,
        [{"sweep": {"framework": list(variants)}}],
        workload=workload,
        params={"global_batch_size": 64},
    )
    rows = rows_by(project, "framework")
    assert rows["broken"]["cause"] == "one of its setup lines failed: no such environment"
    for name, own, mark in [
        ("mpi", "mpi", "PMI_RANK"),
        ("torch", "torch", "TORCHELASTIC_RUN_ID"),
        ("plain", None, "RANK"),
    ]:
        runs = runs_of(project, rows[name])
        assert rows[name]["samples_per_s"] == pytest.approx(200)
        assert (rows[name]["params"]["global_batch_size"], rows[name]["params"]["batch_size"]) == (64, 32)
        assert places_of(runs) == [(0, 0, 0, 2, 2), (1, 1, 0, 2, 2)]
        for environment in [run["environment"] for run in runs]:
            assert (environment["COMMON"], environment.get("OWN"), mark in environment) == ("a b", own, True)
    assert runs_of(project, rows["plain"])[1]["arguments"] == ["32", "2"]


def test_a_launcher_that_refuses_is_quoted(project):
    workload = {"launcher_options": {"mpiexec": ["-no-such-option"]}}
    run_ranks(
        project, [{"baseline": True, "params": {"launcher": "mpiexec"}}, {}], workload=workload, status=1
    )
    refused, fine = project.rows()
    assert "before all ranks had started" in refused["cause"] and "no-such-option" in refused["cause"]
    assert fine["state"] == "done"


def test_an_allreduce_stage_hands_on_its_variables_alone(project):
    tuning = {"mode": "allreduce", "sweep": {"env.RATE": [100, 300], "size": [1], "ranks_per_node": [3]}}
    run_ranks(project, [tuning, {}], tolerance=0)
    trained = project.rows()[-1]
    assert (trained["env"], trained["params"], trained["resources"]["ranks_per_node"]) == (
        {"RATE": "300"},
        {},
        2,
    )
    assert [row["mode"] for row in project.json("best")] == ["train"]
