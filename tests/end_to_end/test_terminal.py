"""The help, colour, the progress bar and the logs."""

import re

import pytest
from project import COMMAND, acts, wait_until
from terminal import Terminal

COLOUR = re.compile(r"\x1b\[\d+m")


class OnTerminal(Terminal):
    def __init__(self, project, *arguments, **variables):
        super().__init__(project, [project.program, *arguments], columns=200, **{"NO_COLOR": ""} | variables)

    def so_far(self):
        return self.read().replace("\r\n", "\n")

    def whole(self):
        wait_until(lambda: (self.so_far(), self.process.poll() is not None)[1])
        return self.so_far()


def test_the_help_is_grouped_and_starts_with_the_four_commands_that_most_need(project):
    first = project.trawl("--help").stdout.split("\n\n")[2].splitlines()
    assert [line.split()[0] for line in first] == ["Start", "run", "status", "advise", "report"]


@pytest.mark.parametrize("command", ["--help", "best", "advise", "list", "doctor --cluster=local"])
def test_colour_is_only_for_a_terminal_and_changes_no_word(project, command):
    project.sweep(acts("fine", "crash"))
    project.trawl("run", "sweep.yaml")
    coloured = OnTerminal(project, *command.split()).whole()
    plain = [
        OnTerminal(project, *command.split(), **off).whole() for off in [{"NO_COLOR": "1"}, {"TERM": "dumb"}]
    ]
    plain.append(project.trawl(*command.split()).stdout)
    assert COLOUR.search(coloured) and not COLOUR.search("".join(plain))
    # The sweep's age moves on.
    assert len({re.sub(r" +\d+s ", " ", text) for text in [COLOUR.sub("", coloured), *plain]}) == 1


def test_run_shows_a_bar_the_time_left_and_what_it_measures(project):
    project.sweep([*acts("fine", "also", "gate"), {"name": "later"}])
    run = OnTerminal(project, "run", "sweep.yaml")
    line = r"\[#####\.{5}\] \d+\w+, about \d+\w+ left \| only 2/3: measuring cpu act=gate"
    wait_until(lambda: re.search(line, run.so_far()), patience=60)
    project.open_gate()
    assert "\x1b[32m  winner" in run.whole().replace("[032m", "[32m")


def test_run_says_what_it_waits_for(project, slurm):
    slurm.occupy("--gres=gpu:a100l:1")
    project.sweep([{"gpus": "a100l"}], slurm.site())
    run = OnTerminal(project, "run", "sweep.yaml")
    wait_until(lambda: "waiting in the queue for a100l (Resources, expected in" in run.so_far())
    project.trawl("cancel")
    run.whole()


def test_repeated_failures_are_folded_in_the_logs(project):
    project.sweep([{"sweep": {"act": ["crash", "cuda_oom", "fine"], "x": [1, 2, 3]}}])
    project.trawl("run", "sweep.yaml")
    said = project.trawl("logs", "--failed").stdout
    assert said.count("==> trial") == 2 and "2 more trials failed as a1 did (a2, a3)" in said
    assert "Traceback" in project.trawl(*re.search(r"'trawl (.*?)'", said)[1].split()).stdout
    assert project.trawl("logs").stdout.count("==> trial") == 5


def test_a_new_sweep_file_is_named_after_its_script(project):
    project.trawl("init", "--", *COMMAND)
    assert project.json("plan", "sweep.yaml")["name"] == "workload"
