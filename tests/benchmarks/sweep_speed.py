"""A staged sweep on a real Slurm of its own, beside submitit with a job for each trial.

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
JOBS_AT_ONCE, PROLOG_SECONDS, TIMES_BETTER = 2, 30, 10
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


def run_submitit(folder, account, _options):
    """At its quickest: job arrays, no srun, and the trial called in the job's own Python."""
    os.environ["PYTHONPATH"] = str(HERE)
    winners, params, gpu = [], {}, None
    for stage in STAGES:
        grid = itertools.product(*stage["sweep"].values())
        points = [params | dict(zip(stage["sweep"], values, strict=True)) for values in grid]
        trials = []
        for kind in [gpu] if stage["gpus"] == "recommended" else stage["gpus"]:
            executor = submitit.SlurmExecutor(folder)
            executor.update_parameters(account=account, cpus_per_task=1, time=5, use_srun=False)
            if kind != "cpu":
                executor.update_parameters(gres=f"gpu:{kind}:1")
            jobs = executor.map_array(sweep_trial.rate, points, [kind] * len(points))
            trials += zip(jobs, points, itertools.repeat(kind))
        _, params, gpu = max(trials, key=lambda trial: trial[0].result())
        winners.append((gpu, params))
    return winners


def run_trawl(folder, account, options):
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
    (folder / "sweep.yaml").write_text(json.dumps(sweep, default=list))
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
    load = os.getloadavg()[1]
    allocations = (options.cluster / "allocations").read_text().split().count(account)
    print(
        f"{account}: {seconds:.0f} s, {allocations} allocations, load {load:.1f}, {winners}", file=sys.stderr
    )
    return seconds, allocations, winners


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trawl", type=lambda path: Path(path).absolute(), help="the path of trawl")
    parser.add_argument(
        "--cluster", type=Path, help="a new folder for the cluster and the runs, to keep them"
    )
    options = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory(prefix="trawl-sweep-") as scratch:
        options.cluster = (options.cluster or Path(scratch)).absolute()
        with slurm_with_prolog(options.cluster):
            print("| Prolog | submitit | trawl | Sooner | Allocations | Winners |\n|---|---|---|---|---|---|")
            for prolog in (PROLOG_SECONDS, 0):
                peer_seconds, peer_allocations, peer_winners = measure(run_submitit, prolog, options)
                seconds, allocations, winners = measure(run_trawl, prolog, options)
                print(
                    f"| {prolog} s | {peer_seconds:,.0f} s | {seconds:.0f} s | **{peer_seconds / seconds:.1f}×** "
                    f"| {allocations} against {peer_allocations} "
                    f"| {'The same' if winners == peer_winners else 'Different'} |",
                    flush=True,
                )
                met &= winners == peer_winners and allocations * TIMES_BETTER <= peer_allocations
                met &= seconds * (TIMES_BETTER if prolog else 1) <= peer_seconds
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
