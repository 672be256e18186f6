"""Usage: slow_lines.py [--py-spy PROGRAM] [--steps N] [NAME...]. Planted slow-downs and clean programs.

For each it prints trawl's first line and its share, what removing the fault really saves, and py-spy's first line.
"""

import argparse
import collections
import json
import re
import statistics

from reporter_harness import sweep_in_a_new_folder

# isort: split
from harness import TORCH
from slow_programs import CLEAN, PLANTED, UNFORESEEN, Planted

# Runs the program, and times its steps from the fifth on. It prints as the last ends, before trawl stops it.
TIMER = """
import json, os, runpy, signal, subprocess, time
from torch.optim.optimizer import register_optimizer_step_post_hook
steps, spy, began = 0, None, None
def clocks():
    spied = time.clock_gettime((~spy.pid << 3) | 2) if spy else 0
    return time.perf_counter(), time.process_time() + spied
def count(*_):
    global steps, spy, began
    steps += 1
    if steps == 5:
        if os.environ.get("SPY"):
            options = ["record", "--pid", str(os.getpid()), "--subprocesses", "--idle", "-f", "raw", "-o"]
            spy = subprocess.Popen([os.environ["SPY"], *options, os.environ["SPIED"]], stdout=subprocess.PIPE)
            spy.stdout.readline()
        began = clocks()
    if steps == int(os.environ["STEPS"]):
        print("took", json.dumps([now - then for now, then in zip(clocks(), began)]))
        if spy:
            spy.send_signal(signal.SIGINT)
            spy.communicate()
register_optimizer_step_post_hook(count)
runpy.run_path("train.py")
"""
# Where the time is spent waiting, CPU time does not show it.
BY_THE_WALL = ("worker", "threads")


def run(sweep, steps, env=None, **options):
    env = {"STEPS": steps, **(env or {})}
    trial = sweep.run([sweep.write("timer.py", TIMER)], preload=TORCH, stop=steps, env=env, **options)
    return trial, json.loads(trial.said("took")[0])


def ranked_by_py_spy(path):
    """The program's lines, by the samples in which each is the innermost of the program's."""
    samples = collections.Counter()
    for stack in path.read_text().splitlines():
        lines = re.findall(r"\((?:\S*/)?train\.py:(\d+)\)", stack.rpartition("process ")[2])
        if lines:
            samples[int(lines[-1])] += int(stack.rpartition(" ")[2])
    return [line for line, _ in samples.most_common()]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--py-spy")
    parser.add_argument("--steps", type=int, default=65)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    costs = collections.defaultdict(list)
    print(
        "| Program | Line | trawl's first | Its share | Saved | py-spy's first |\n|---|---|---|---|---|---|"
    )
    with sweep_in_a_new_folder() as sweep:
        for name, case in {**PLANTED, **UNFORESEEN, **CLEAN}.items():
            if options.names and not any(word in name for word in options.names):
                continue
            is_planted = isinstance(case, Planted)
            sweep.write("train.py", case.source if is_planted else case)
            _, plain = run(sweep, options.steps)
            saved = spied = ""
            if is_planted:
                _, mended = run(sweep, options.steps, {"FAULT": 0})
                clock = 0 if any(word in name for word in BY_THE_WALL) else 1
                saved = f"{1 - mended[clock] / plain[clock]:.0%}"
            trial, diagnosed = run(sweep, options.steps, diagnose=True)
            took = {"trawl": diagnosed}
            if options.py_spy:
                path = sweep.folder / "spied"
                _, took["py-spy"] = run(sweep, options.steps, {"SPY": options.py_spy, "SPIED": path})
                spied = ranked_by_py_spy(path)[0]
            for tool, seconds in took.items() if not is_planted else ():
                costs[tool].append([one / other - 1 for one, other in zip(seconds, plain, strict=True)])
            lines = trial.events("profile")[0]["lines"]
            first = (
                f"{lines[0]['line']}, {lines[0]['cause']} | {lines[0]['share']:.0%}" if lines else "nothing |"
            )
            print(f"| {name} | {case.line if is_planted else ''} | {first} | {saved} | {spied} |", flush=True)
    for tool, shares in costs.items():
        wall, cpu = map(statistics.median, zip(*shares, strict=True))
        print(
            f"On the clean programs {tool} adds {cpu:.1%} of CPU time and {wall:.1%} of wall time (medians)."
        )


main()
