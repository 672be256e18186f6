"""Queue waits: importing a scheduler's history, its quantiles, and start estimates."""

import getpass
import json
import random
import subprocess
import time

import pytest
from project import wait_until

KAPLAN_MEIER = """
import json, sys
from scipy import stats
for started, waiting in json.load(sys.stdin):
    curve = stats.ecdf(stats.CensoredData(uncensored=started, right=waiting)).cdf
    reached = lambda share: [t for t, p in zip(curve.quantiles, curve.probabilities) if p > share - 1e-9]
    print(json.dumps([(reached(share) or [None])[0] for share in (0.5, 0.9)]))
"""


def sacct_row(number, gpu, wait, *, state="COMPLETED", minutes=1440, run=3600, partition="main", nodes=1):
    # Minutes apart, or they would be one burst.
    eligible = int(time.time()) - 10 * 86400 + 120 * (number % 2000)
    node, start = ("None assigned", "None") if state == "CANCELLED" else ("node1", eligible + wait)
    end = eligible + wait + (0 if state == "CANCELLED" else run)
    resources = f"cpu=2,node={nodes}" + (f",gres/gpu:{gpu}=1,gres/gpu=1" if gpu else "")
    return f"{number}|{state}|{eligible}|{eligible}|{start}|{end}|{node}|{partition}|{minutes}|{resources}|"


def import_history(project, rows):
    """Waits of hours, which a real scheduler will not give on demand."""
    history = project.write("history.txt", "\n".join(rows) + "\n")
    if "HISTORY" not in project.environment:
        project.environment["HISTORY"] = str(history)
        project.shadow("sacct", 'case $* in *--allusers*) cat "$HISTORY" ;; *) exec "$real" "$@" ;; esac')
    return project.json("waits", "--import", "--cluster", "site.yaml")


def test_quantiles_with_unfinished_waits_are_those_of_scipys_kaplan_meier(project, slurm, trackers):
    project.write("site.yaml", slurm.site())
    draw, groups, rows = random.Random(1), [], []
    for group in range(40):
        started, waiting = [], []
        for _ in range(draw.randint(1, 60)):
            # In whole ten minutes, so that there are ties.
            wait, patience = (600 * int(draw.expovariate(rate)) for rate in (0.1, 0.005 * group + 0.001))
            (started if wait <= patience else waiting).append(min(wait, patience))
            state = "COMPLETED" if wait <= patience else "CANCELLED"
            rows.append(
                sacct_row(len(rows) + 1, "a100l", min(wait, patience), state=state, partition=f"p{group:02}")
            )
        groups.append((started, waiting))
    listed = [row for row in import_history(project, rows) if row["source"] != "pooled"]
    scipy = subprocess.run(
        [trackers, "-c", KAPLAN_MEIER], input=json.dumps(groups), text=True, capture_output=True, check=True
    )
    expected = [json.loads(line) for line in scipy.stdout.splitlines()]
    assert [[row["median_s"], row["p90_s"]] for row in listed] == expected
    assert [(row["count"], row["never_started"]) for row in listed] == [
        tuple(map(len, group)) for group in groups
    ]
    assert {p90 is None for _, p90 in expected} == {True, False}


def test_history_of_long_jobs_outweighs_the_sweeps_own_short_ones(project, slurm):
    stages = [{"gpus": ["rtx8000", "a100l"]}, {"name": "tune", "gpus": "recommended"}]
    project.sweep(stages, slurm.site(max_time="2d"), work={"samples": 400 * 20 * 3600})
    # a100l does this work in 10 hours, and rtx8000 in 20.
    slow = [sacct_row(10**6 + n, "a100l", 15 * 3600, minutes=720) for n in range(5)]
    quick = [sacct_row(2 * 10**6 + n, "rtx8000", 600, run=50 * 3600, state="PREEMPTED") for n in range(5)]
    import_history(project, slow + quick)
    project.trawl("run", "sweep.yaml")
    assert [row["gpu"] for row in project.rows() if row["stage"] == "tune"] == ["rtx8000"]
    first, second = project.json("advise")["answers"][2]["figures"]["candidates"]
    assert (first["wait_s"], first["wait_sources"], first["waits_are_alike"]) == (600, ["accounting"], True)
    assert (second["gpu"], second["wait_s"]) == ("a100l", 15 * 3600)
    # Five preemptions in a little over 255 hours of running.
    assert first["preemptions"] == pytest.approx(20 * 5 / 255, rel=0.01)
    assert first["total_s"] == pytest.approx(
        20 * 3600 + (1 + first["preemptions"]) * (600 + first["setup_s"])
    )

    never = [sacct_row(3 * 10**6 + n, "a100l", 60, minutes=180, state="CANCELLED") for n in range(5)]
    import_history(project, never)
    answer = project.json("advise", "--samples", 800 * 7200)["answers"][2]
    assert answer["verdict"] == "unknown" and "a100l takes at least" in answer["summary"]


def which_gpu(project, *options):
    return next(one for one in project.json("advise", *options)["answers"] if one["topic"] == "which_gpu")


def test_a_thin_wait_backs_no_claim_and_a_deciding_one_gives_a_chance(project, slurm):
    project.sweep(
        [{"gpus": ["rtx8000", "a100l"]}], slurm.site(max_time="2d"), work={"samples": 400 * 20 * 3600}
    )
    project.trawl("run", "sweep.yaml")
    answer = which_gpu(project)
    assert answer["verdict"] == "unknown" and "The wait for a100l rests on only 1 job" in answer["summary"]
    assert "any size" not in answer["summary"]

    # a100l is 10 hours faster, and loses that in the queue 7 times in 29.
    fast = [sacct_row(10**6 + n, "a100l", 3600 * (15 if n < 7 else 1), minutes=720) for n in range(29)]
    rows = import_history(project, fast + [sacct_row(2 * 10**6 + n, "rtx8000", 600) for n in range(29)])
    answer = which_gpu(project)
    assert answer["figures"]["chance_first"] == pytest.approx(22.5 / 30)
    assert "the chance that a100l finishes first is 75%" in answer["summary"]
    listed = {row["walltime"]: row for row in rows if row["gpu"] == "a100l"}
    assert (
        answer["figures"]["candidates"][0]["wait_bound_s"]
        == listed["up to 12h"]["bound_s"]
        == 1.5 * 15 * 3600
    )
    assert (listed["up to 3d"]["source"], listed["up to 3d"]["median_s"]) == ("pooled", 3600)


def test_plain_advice_avoids_a_gpu_type_that_is_held_for_days(project, slurm):
    site = slurm.site(ask_queue=True, max_time="2d")
    project.sweep([{"gpus": ["rtx8000", "a100l"]}], site, work={"samples": 400 * 8 * 3600})
    # The history says that both start at once.
    rows = [sacct_row(10**6 + n, ["a100l", "rtx8000"][n % 2], 5, minutes=720) for n in range(60)]
    asked = project.scratch / "asked"
    project.environment["HISTORY"] = str(project.write("history.txt", "\n".join(rows) + "\n"))
    project.shadow(
        "sacct", f'case $* in *--allusers*) echo >>{asked}; cat "$HISTORY" ;; *) exec "$real" "$@" ;; esac'
    )
    project.trawl("run", "sweep.yaml")
    wait_until((project.store / "waits/alpha.json").exists)

    slurm.occupy("--gres=gpu:a100l:1", "--time=2-0")
    first, second = which_gpu(project)["figures"]["candidates"]
    assert (first["gpu"], first["wait_sources"], second["wait_sources"]) == (
        "rtx8000",
        ["accounting"],
        ["estimate"],
    )
    assert second["wait_s"] == pytest.approx(2 * 86400, rel=0.01)

    # Slurm charges a job that waits for the a100l to the idle cards too.
    behind = ["--parsable", "--output=/dev/null", "--gres=gpu:a100l:1", "--time=2-0", "--wrap=true"]
    slurm.own_jobs.append(slurm.ask("sbatch", *behind).strip())
    first, _ = which_gpu(project, "--estimate")["figures"]["candidates"]
    assert (first["gpu"], first["wait_s"]) == ("rtx8000", 5)
    assert asked.read_text() == "\n"


def test_a_history_that_cannot_be_read_is_a_note_and_is_not_asked_for_again(project, slurm):
    project.sweep([{"gpus": "rtx8000"}], slurm.site(ask_queue=True))
    asked = project.scratch / "asked"
    project.shadow(
        "sacct",
        f'case $* in *--allusers*) echo >>{asked}; echo denied >&2; exit 1 ;; *) exec "$real" "$@" ;; esac',
    )
    project.trawl("run", "sweep.yaml")
    wait_until(lambda: "could not be imported: sacct: denied" in " ".join(project.json("advise")["warnings"]))
    assert asked.read_text() == "\n"


def test_a_wait_for_the_users_own_limit_is_left_out(project, slurm):
    account = f"capped{time.time_ns()}"
    slurm.ask("sacctmgr", "-i", "add", "account", account)
    slurm.ask("sacctmgr", "-i", "add", "user", getpass.getuser(), f"account={account}", "MaxJobs=1")
    blocker = slurm.occupy(f"--account={account}")
    project.sweep([{"gpus": "rtx8000"}], slurm.site(account=account))
    project.trawl("submit", "sweep.yaml")
    wait_until(lambda: "AssocMaxJobsLimit (delayed by your own limits)" in project.trawl("status").stdout)
    slurm.ask("scancel", blocker)
    project.trawl("resume")
    (job,) = project.jobs()
    assert job["started"] and project.json("waits") == []

    slurm.accounting(job["job_id"])
    project.trawl("waits", "--import", "--since=1h")
    kept = json.loads((project.store / "waits/alpha.json").read_text())["waits"]
    assert {
        wait["job_id"]: wait["own_limit"] for wait in kept if wait["job_id"] in (blocker, job["job_id"])
    } == {blocker: False, job["job_id"]: True}


def test_real_accounting_is_imported_once_and_names_nobody(project, slurm):
    project.write("site.yaml", slurm.site(gpus={"v100": {"gres": "v100"}}))
    shape = ["--partition=long", "--gres=gpu:v100:2", "--time=5:00:00", "--job-name=secret-project"]
    began = time.time()
    slurm.occupy(*shape)
    # An array counts once, and a held job is not waiting.
    for options in ["--array=1-3"], ["--hold"]:
        slurm.own_jobs.append(
            slurm.ask("sbatch", "--parsable", "--output=/dev/null", *shape, *options, "--wrap=true").strip()
        )

    # So that the array has waited longer than the job that runs.
    time.sleep(4)

    def imported():
        rows = project.json(
            "waits", "--import", "--cluster", "site.yaml", "--since", f"{time.time() - began + 30:.0f}s"
        )
        return [
            row for row in rows if row["walltime"] == "up to 12h" and row["count"] and row["never_started"]
        ]

    wait_until(imported)
    (row,) = imported()
    assert (row["gpu"], row["size"], row["source"]) == ("v100", "2 GPUs", "accounting")
    assert (row["count"], row["never_started"], row["p90_s"]) == (1, 1, None)
    kept = (project.store / "waits/alpha.json").read_text()
    assert not any(name in kept for name in [getpass.getuser(), "secret-project", '"lab"'])

    busy, free = project.json(
        "waits", "--estimate", "--cluster", "site.yaml", "--gpu=v100", "--gpu=cpu", "--time=1h"
    )
    assert (free["gpu"], free["source"]) == ("cpu", "estimate") and busy["walltime_s"] == 3600
    refused = project.trawl("waits", "--estimate", "--cluster", "site.yaml", "--gpus-per-node=64", status=1)
    assert "allocation failure" in refused.stdout

    (project.store / "waits/alpha.json").write_text(kept[:-9])
    assert "is damaged" in project.trawl("waits", status=1).stderr


def test_a_cluster_behind_ssh_is_asked_there_and_keeps_a_copy(project, slurm, sshd):
    project.write("far.yaml", slurm.site("beta") | sshd.site())
    (estimate,) = project.json("waits", "--import", "--estimate", "--cluster", "far.yaml")
    assert (estimate["cluster"], estimate["gpu"], estimate["problem"]) == ("far", "a100", None)
    copies = [(store / "waits/far.json").read_text() for store in (project.store, sshd.workdir / ".trawl")]
    assert copies[0] == copies[1]


def test_advice_asks_a_cluster_behind_ssh_through_the_open_connection(project, slurm, sshd):
    project.sweep(
        [{"gpus": "a100"}],
        slurm.site("beta", ask_queue=True) | sshd.site(),
        workload={
            "command": ["python3", "-c", "print('rate 5')"],
            "metrics": {"samples_per_s": r"rate (\d+)"},
        },
    )
    project.trawl("run", "sweep.yaml")
    (only,) = which_gpu(project)["figures"]["candidates"]
    assert only["wait_sources"] == ["estimate"]
    wait_until((project.store / "waits/far.json").exists)
