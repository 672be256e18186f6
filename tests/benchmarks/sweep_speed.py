"""A staged sweep on a real Slurm of its own, beside submitit: with many trials in a job, and with one.

Two of the user's jobs may run at once. A prolog for each allocation stands for queueing and staging.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import submitit
import sweep_trial

HERE = Path(__file__).resolve().parent
TEST_CLUSTER = HERE.parents[1] / "deploy/test-cluster"
JOBS_AT_ONCE, PROLOG_SECONDS = 2, 30
STAGES = [
    {"name": "data", "gpus": ["cpu"], "sweep": {"num_workers": range(1, 9), "prefetch": range(1, 7)}},
    {"name": "gpus", "gpus": ["cpu", "v100", "rtx8000"], "sweep": {"precision": range(1, 5)}},
    {
        "name": "tune",
        "gpus": "recommended",
        "sweep": {"batch_size": range(1, 11), "accumulation": range(1, 7)},
    },
]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@contextlib.contextmanager
def slurm_with_prolog(folder):
    """The prolog notes each allocation, and sleeps for as many seconds as end the name of the job's account."""
    try:
        output_of(TEST_CLUSTER, "up", folder)
        prolog = folder / "prolog"
        prolog.write_text(
            f'#!/bin/sh\necho "$SLURM_JOB_ACCOUNT" >>{folder}/allocations\n'
            'exec /bin/sleep "${SLURM_JOB_ACCOUNT##*_}"\n'
        )
        prolog.chmod(0o755)
        with open(folder / "alpha/slurm.conf", "a") as configuration:
            print(f"PrologSlurmctld={prolog}", file=configuration)
        os.environ["PATH"] = f"{folder}/slurm/bin:{os.environ['PATH']}"
        os.environ["SLURM_CONF"] = str(folder / "alpha/slurm.conf")
        # 'scontrol reconfigure' would show the prolog, and not run it.
        output_of(TEST_CLUSTER, "stop", folder, "alpha-slurmctld")
        output_of(TEST_CLUSTER, "up", folder)
        yield
    finally:
        output_of(TEST_CLUSTER, "down", folder)


def add_account(name):
    user = output_of("id", "-un").strip()
    output_of("sacctmgr", "-i", "add", "account", name)
    output_of("sacctmgr", "-i", "add", "user", user, f"account={name}", f"MaxJobs={JOBS_AT_ONCE}")
    asking = ["sbatch", "--test-only", f"--account={name}", "--wrap=true"]
    while subprocess.run(asking, capture_output=True, check=False).returncode != 0:
        time.sleep(1)


def run_submitit(folder, account, _options, packs=True):
    """At its quickest: job arrays, no srun, and the trials called in the job's own Python."""
    os.environ["PYTHONPATH"] = str(HERE)
    winners, params, gpu = [], {}, None
    for stage in STAGES:
        grid = itertools.product(*stage["sweep"].values())
        points = [params | dict(zip(stage["sweep"], values, strict=True)) for values in grid]
        kinds = [gpu] if stage["gpus"] == "recommended" else stage["gpus"]
        # As many jobs as can run at once, but one for each GPU type at the least.
        count = max(1, JOBS_AT_ONCE // len(kinds)) if packs else len(points)
        shares = [points[first::count] for first in range(count)]
        sent = []
        for kind in kinds:
            executor = submitit.SlurmExecutor(folder)
            executor.update_parameters(account=account, cpus_per_task=1, time=5, use_srun=False)
            if kind != "cpu":
                executor.update_parameters(gres=f"gpu:{kind}:1")
            jobs = executor.map_array(sweep_trial.rates, shares, [kind] * count)
            sent += zip(jobs, shares, itertools.repeat(kind))
        trials = [
            (*trial, kind) for job, share, kind in sent for trial in zip(job.result(), share, strict=True)
        ]
        _, params, gpu = max(trials, key=lambda trial: trial[0])
        winners.append((gpu, params))
    return winners


def run_submitit_unpacked(folder, account, options):
    """As Hydra's launcher does it."""
    return run_submitit(folder, account, options, packs=False)


def run_trawl_once(folder, account, options):
    """With one run of each trial, as submitit has."""
    return run_trawl(folder, account, options, {"remeasure": 0})


def run_trawl(folder, account, options, keys=None):
    # The test cluster's site file asks the scheduler more often than a real site allows.
    site = {"extends": str(options.cluster / "alpha.yaml"), "poll_interval": "1m", "settle_time": "1m"}
    sweep = {
        "clusters": ["site.yaml"],
        "workload": {"command": [sys.executable, str(HERE / "sweep_trial.py")]},
        "resources": {"cpus": 1},
        "max_jobs": JOBS_AT_ONCE,
        "stages": STAGES,
    }
    (folder / "site.yaml").write_text(json.dumps(site | {"account": account}))
    (folder / "sweep.yaml").write_text(json.dumps(sweep | (keys or {}), default=list))
    output_of(options.trawl, "run", "sweep.yaml", "--store=store", cwd=folder, stderr=subprocess.DEVNULL)

    status = json.loads(output_of(options.trawl, "status", "--store=store", "--json", cwd=folder))
    return [
        (stage["winners"][0]["gpu"], stage["winners"][0]["chosen"])
        for stage in status["clusters"][0]["stages"]
    ]


def measure(run, prolog, options):
    account = f"{run.__name__}_{prolog}"
    add_account(account)
    folder = options.cluster / account
    folder.mkdir()
    start = time.monotonic()
    winners = run(folder, account, options)
    seconds = time.monotonic() - start
    allocations = (options.cluster / "allocations").read_text().split().count(account)
    return seconds, allocations, winners


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", type=lambda path: Path(path).absolute(), help="the path of trawl")
    parser.add_argument(
        "--cluster", type=Path, help="a new folder for the cluster and the runs, to keep them"
    )
    parser.add_argument(
        "--unpacked", action="store_true", help="also with a job for each trial, which takes 35 minutes"
    )
    options = parser.parse_args()
    runs = [run_submitit, run_trawl_once, run_trawl] + [run_submitit_unpacked] * options.unpacked
    all_winners = []
    with tempfile.TemporaryDirectory(prefix="trawl-sweep-") as scratch:
        options.cluster = (options.cluster or Path(scratch)).absolute()
        with slurm_with_prolog(options.cluster):
            for prolog, run in itertools.product((PROLOG_SECONDS, 0), runs):
                seconds, allocations, winners = measure(run, prolog, options)
                all_winners.append(winners)
                print(
                    f"prolog {prolog:2} s  {run.__name__:22} {seconds:5.0f} s  {allocations:3} allocations",
                    flush=True,
                )
    if any(winners != all_winners[0] for winners in all_winners):
        return f"the winners differ: {all_winners}"
    return 0


if __name__ == "__main__":
    sys.exit(main())
