"""Programs that give their own rate, and what the reporter says before the first step."""

import subprocess
import sys
from pathlib import Path

import pytest

REPORT = """
def report():
    with open(os.environ["TRAWL_EVENTS"], "a") as events:
        print('{"event": "step", "samples": 99, "seconds": 1}', file=events)
"""
THEIR_STEP = {"event": "step", "samples": 99, "seconds": 1}
LOOPS = {
    "open throughout": """
events = open(os.environ["TRAWL_EVENTS"], "a")
for (inputs,) in DataLoader(rows(24), batch_sampler=[[0, 1]] * 6):
    train(inputs)
    print('{"event": "step", "samples": 99, "seconds": 1}', file=events)
events.close()
""",
    "opened after each step": """
for (inputs,) in DataLoader(rows(24), batch_sampler=[[0, 1]] * 6):
    train(inputs)
    report()
""",
    "after two optimizers": """
second = torch.optim.SGD(model.parameters(), lr=0)
for (inputs,) in DataLoader(rows(24), batch_sampler=[[0, 1]] * 6):
    train(inputs)
    second.step()
    report()
""",
    "with no loader": """
for _ in range(6):
    train(torch.ones(4, 3))
    report()
""",
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("mode", ["train", "noop", "synthetic", "infer", "allreduce"])
def test_a_program_that_speaks_the_protocol_is_left_alone(sweep, loop, mode):
    for knobs in ({}, {"batch_size": 8}):
        trial = sweep.torch(REPORT + LOOPS[loop] + "print('finished')", mode=mode, knobs=knobs, stop=3)
        assert (trial.events(), trial.status, trial.output) == ([THEIR_STEP] * 6, 0, "finished\n")


@pytest.mark.parametrize(
    "report", ["number >= 10 and report()", "number == 19 and [report() for _ in range(10)]"]
)
def test_steps_that_a_program_begins_to_report_late_replace_the_reporters(sweep, report):
    loop = f"""
for number, (inputs,) in enumerate(DataLoader(rows(80), 4)):
    train(inputs)
    time.sleep(0.02)
    {report}
"""
    assert sweep.torch(REPORT + loop).measured == [THEIR_STEP] * 10


ACCUMULATING = """
for number, (inputs,) in enumerate({}, 1):
    (model(inputs).sum() * float(os.environ.get("FACTOR", 1))).backward()
    if number % 3 == 0:
        optimizer.step()
print("finished", number)
"""


@pytest.mark.parametrize("batches", ["DataLoader(rows(240), 4)", "[(torch.ones(4, 3),)] * 60"])
def test_observing_says_only_what_a_step_holds(sweep, batches):
    trial = sweep.torch(
        ACCUMULATING.format(batches), mode="noop", stop=2, observe=True, knobs={"batch_size": 9}
    )
    assert trial.events() == [
        {"event": "start", "params": {"batch_size": 4}},
        {"event": "metric", "name": "samples_per_step", "value": 12},
    ]
    assert (trial.status, trial.said("finished"), trial.events("waiting")) == (0, ["60"], [])


def test_observing_reports_divergence_without_stopping_and_no_other_fault(sweep):
    trial = sweep.torch(ACCUMULATING.format("DataLoader(rows(240), 4)"), observe=True, env={"FACTOR": "nan"})
    assert "not finite" in trial.error("diverged") and trial.said("finished") == ["60"]
    for program in ("pass", "for _ in range(9): optimizer.step()"):
        assert sweep.torch(program, observe=True).events() == []


def test_it_says_once_what_it_waits_for_and_spawned_workers_say_nothing(sweep):
    program = """
    import torch
    from torch.utils.data import DataLoader
    model = torch.nn.Linear(3, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    if __name__ == "__main__":
        for inputs in DataLoader(torch.ones(8, 3), 4, num_workers=1, multiprocessing_context="spawn"):
            model(inputs).sum().backward()
            optimizer.step()
    """
    assert [event["for"] for event in sweep.python(program).events("waiting")] == ["optimizer", "step"]
    assert sweep.python("print('a helper')").events("waiting") == []


BOTH_BEGIN = """
import os, sys, time
from trawl.protocol.events import EventWriter

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)

events = EventWriter("events", None)
second = os.fork() == 0
if second:
    wait_for("first wrote")
events.add("start", mode="train")
events.add_step(4, 0.1, {}, "")
events.release()
open("second wrote" if second else "first wrote", "w").close()
wait_for("second wrote")
if second:
    os._exit(events.has_other_writer())
print(events.has_other_writer(), os.WEXITSTATUS(os.wait()[1]) == 1)
"""


AFTER_THE_LAST_WRITE = """
from trawl.protocol.events import EventWriter

events = EventWriter("events", None)
events.on_other_writer = lambda: print("noticed")
events.add_step(4, 0.1, {}, "")
events.release()
with open("events", "a") as file:
    print('{"event": "step", "samples": 99, "seconds": 1}', file=file)
events.flush()
"""


def words_printed_by(script, folder):
    environment = {"PYTHONPATH": str(Path(__file__).parents[2] / "worker/python/src")}
    return subprocess.check_output(
        [sys.executable, "-c", script], cwd=folder, env=environment, text=True
    ).split()


def test_of_two_reporters_that_begin_at_once_only_the_second_gives_way(tmp_path):
    assert words_printed_by(BOTH_BEGIN, tmp_path) == ["False", "True"]


def test_steps_that_follow_the_reporters_last_write_are_noticed(tmp_path):
    assert words_printed_by(AFTER_THE_LAST_WRITE, tmp_path) == ["noticed"]
