"""Adaptive search beside a grid and Optuna's TPE with pruning, in simulated time, with each run's start-up."""

import argparse
import itertools
import json
import math
import random
import statistics
import subprocess
import sys
import warnings
from pathlib import Path

import optuna

RECORDED = Path(__file__).with_name("recorded_space") / "results.json"
GOOD, SEEDS_THAT_MUST_BE_GOOD = 0.97, 0.95
PRUNERS = {
    "median": lambda steps: optuna.pruners.MedianPruner(),
    "halving": lambda steps: optuna.pruners.SuccessiveHalvingPruner(min_resource=5),
    "hyperband": lambda steps: optuna.pruners.HyperbandPruner(min_resource=5, max_resource=steps),
}


def optuna_history(landscape, pruner, seed, most_seconds, options):
    """After each trial: the time spent so far, and whether Optuna's best is a good one."""
    axes = landscape["space"]["axes"]
    points = itertools.product(*(range(len(axis["rows"])) for axis in axes))
    rates = dict(zip(points, landscape["rates"], strict=True))
    # As many as a trial of the grid takes on average.
    steps = round(landscape["grid_seconds"] / sum(1 / rate for rate in rates.values() if rate))
    reports = {round(5 * 1.5**power) for power in range(20)}
    noise, correlation = landscape["noise"], landscape["correlation"]
    draws, spent, history = random.Random(seed), 0.0, []

    def choose(trial, axis):
        name, count = axis["names"][0], len(axis["rows"])
        if isinstance(axis["rows"][0][0], str):
            return trial.suggest_categorical(name, list(range(count)))
        return trial.suggest_int(name, 0, count - 1)

    def measure(trial):
        nonlocal spent
        spent += options.start_up
        rate = rates[tuple(choose(trial, axis) for axis in axes)]
        if not rate:
            return 0
        seconds, swing = 0.0, draws.gauss()
        for step in range(1, steps + 1):
            swing = correlation * swing + math.sqrt(1 - correlation**2) * draws.gauss()
            seconds += (1 + noise * swing) / rate
            spent += (1 + noise * swing) / rate
            if step in reports:
                trial.report(step / seconds, step)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return steps / seconds

    def note(study, _):
        best = rates[tuple(study.best_params[axis["names"][0]] for axis in axes)]
        history.append((spent, best >= GOOD * max(rates.values())))
        if spent > most_seconds:
            study.stop()

    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
    study = optuna.create_study(
        study_name=str(seed), direction="maximize", sampler=sampler, pruner=PRUNERS[pruner](steps)
    )
    study.optimize(measure, n_trials=options.optuna_trials, callbacks=[note])
    return history


def least_budget(histories, most_seconds):
    """The least time at which enough seeds hold a good answer, which only hindsight can tell."""

    def is_good_at(history, budget):
        return next((good for spent, good in reversed(history) if spent <= budget), False)

    for budget in sorted(
        spent for history in histories for spent, good in history if good and spent <= most_seconds
    ):
        if statistics.mean(is_good_at(history, budget) for history in histories) >= SEEDS_THAT_MUST_BE_GOOD:
            return budget
    return math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", help="the path of trawl-search-probe")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--optuna-seeds", type=int, default=20)
    parser.add_argument("--optuna-trials", type=int, default=400)
    parser.add_argument("--start-up", type=float, default=10, help="seconds for each run, on all sides")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)

    print(
        "space     size  within 3%  runs  share of the grid's time: trawl; with hindsight, trawl and Optuna"
    )
    met = True
    for line in subprocess.check_output([options.probe, str(options.seeds), RECORDED]).splitlines():
        landscape = json.loads(line)
        outcomes = landscape["outcomes"]
        grid = landscape["grid_seconds"] + options.start_up * len(landscape["rates"])
        good = statistics.mean(outcome["quality"] >= GOOD for outcome in outcomes)
        runs = statistics.mean(len(outcome["history"]) for outcome in outcomes)
        seconds = statistics.mean(outcome["seconds"] for outcome in outcomes) + options.start_up * runs
        limit = 2 * seconds
        own_histories = [
            [
                (spent + options.start_up * run, quality >= GOOD)
                for run, (spent, quality) in enumerate(one["history"], 1)
            ]
            for one in outcomes
        ]
        hindsight = least_budget(own_histories, math.inf)
        peers = {
            pruner: least_budget(
                [
                    optuna_history(landscape, pruner, seed, limit, options)
                    for seed in range(options.optuna_seeds)
                ],
                limit,
            )
            for pruner in PRUNERS
        }
        shown = "  ".join(
            f"{name} {budget / grid:.2%}" if budget <= limit else f"{name} >{limit / grid:.1%}"
            for name, budget in peers.items()
        )
        print(
            f"{landscape['name']:9} {len(landscape['rates']):4} {good:10.1%} {runs:5.0f}  {seconds / grid:.2%}  "
            f"{hindsight / grid:.2%}  {shown}",
            flush=True,
        )
        met &= good >= SEEDS_THAT_MUST_BE_GOOD
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
