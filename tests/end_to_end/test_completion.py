"""Tab in a real bash and a real zsh, and what trawl prints to pipes and terminals."""

import contextlib
import os
import re
import shutil

import pytest
from manual import help_of
from project import PROGRAMS, acts, wait_until
from terminal import Terminal

SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(trawl completion bash)"'),
    "zsh": (["-f", "-i"], 'bindkey -e; autoload compinit; compinit -u -D; eval "$(trawl completion zsh)"'),
}
# What is typed before Tab, and the words that it becomes.
COMPLETED = {
    "advi": "advise",
    "build-": "build-worker",
    "help rebu": "help|rebuild",
    "--store fol\t doc": "--store|folder|doctor",
    "export --form": "export|--format",
    "export --format la": "export|--format|latex",
    "export --format=la": "export|--format=latex",
    "site disc": "site|discover",
    "run swe": "run|sweep.yaml",
    "run --set params.lr=0.1 swe": "run|--set|params.lr=0.1|sweep.yaml",
    "run sweep.yaml --cluster narv": "run|sweep.yaml|--cluster|narval",
    "run sweep.yaml --cluster my": "run|sweep.yaml|--cluster|my site.yaml",
    "run -- python workl": "run|--|python|workload.py",
    "plan --scripts fo": "plan|--scripts|folder",
    "best ni": "best|nightly $(touch ran) it's",
    "best --store=folder ni": "best|--store=folder|ni",
    "best --by swe": "best|--by|swe",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_paths_and_sweeps(project, shell):
    if not shutil.which(shell):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{shell} is not installed")
    project.sweep(acts("fine"), name="nightly $(touch ran) it's")
    project.trawl("submit", "sweep.yaml")
    for name in ["my site.yaml", "folder/file", "fox.txt"]:
        project.write(name, "")
    options, setup = SHELLS[shell]
    path = f"{PROGRAMS}:{project.environment['PATH']}"
    record = project.write("typed", "")
    with contextlib.closing(Terminal(project, [shell, *options], PATH=path, PS1="ready>")) as terminal:
        terminal.enter(setup)
        for count, keys in enumerate(COMPLETED, 1):
            # Ctrl-A goes to the line's start, to print its words in place of running them.
            terminal.enter(f"trawl {keys}\t\x01printf '%s|' >>typed \x05; echo >>typed")
            wait_until(lambda lines=count: terminal.read() and record.read_text().count("\n") == lines)
    lines = [line.replace("/|", "|") for line in record.read_text().splitlines()]
    assert lines == [f"trawl|{words}|" for words in COMPLETED.values()]
    assert not (project.folder / "ran").exists()


def test_completion_offers_just_what_the_help_lists(project):
    def offered(*before, start=()):
        lines = project.trawl("complete", *start, "--", *before).stdout.splitlines()
        return {line.split("\t")[0] for line in lines[1:]}

    listed = help_of(project)
    assert offered() == set(listed)
    for command, flags in listed.items():
        assert offered(command, start=["--word=-"]) == {flag for flag in flags if flag.startswith("--")}
    assert not project.store.exists()


def test_a_word_that_is_no_choice_is_refused_with_the_closest(project):
    assert "the closest is 'zsh'" in project.trawl("completion", "zhs", status=2).stderr
    assert "the closest is 'sweep'" in project.trawl("schema", "sweeps", status=2).stderr


def test_pipes_get_plain_text_and_a_terminal_no_colour(project):
    project.sweep(acts("fine", "crash"))
    commands = [["run", "sweep.yaml"], ["plan", "sweep.yaml"], ["status", "--watch"], ["best"], ["advise"]]
    for command in commands:
        result = project.trawl(*command)
        assert not re.search("[\x1b\r\b]", result.stdout + result.stderr)
        with contextlib.closing(Terminal(project, [project.program, *command], NO_COLOR="1")) as terminal:
            wait_until(lambda: terminal.read() and terminal.process.poll() is not None)
            assert terminal.process.returncode == 0
            assert not re.search(r"\x1b\[[\d;]*m", terminal.read())
