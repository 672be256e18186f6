"""`trawl compare`, and the example workflow that gates on it."""

import math
import random
import re
import subprocess

import pytest
from project import PROGRAMS, ROOT
from pytest import approx
from tables import AWKWARD, assert_stays_text, exported_row, read_csv


def runs(sweep, *rates, **fields):
    return [exported_row(sweep, number + 1, rate, **fields) for number, rate in enumerate(rates)]


def compare(project, before, after, *options, status=0):
    project.write("before.json", before)
    project.write("after.json", after)
    return project.json("compare", "before.json", "after.json", *options, status=status)


def test_the_example_workflow_passes_the_same_code_and_fails_a_slower_one(project):
    workflow = (ROOT / "deploy/github/benchmark.yml").read_text()
    environment = project.environment | {"GITHUB_STEP_SUMMARY": "summary.md"}
    environment["PATH"] = f"{PROGRAMS}:{environment['PATH']}"

    def shell(*lines):
        script = "\n".join(lines)
        return subprocess.run(
            ["bash", "-ec", script], cwd=project.folder, env=environment, capture_output=True
        )

    stages = [{"name": "only", "sweep": {"batch_size": [64, 128]}}]
    project.sweep(stages, name="net", params={"num_workers": 4})
    assert shell(re.search(r"#\s+(trawl run .*)", workflow)[1]).returncode == 0
    steps = re.findall(r"run: (.*)", workflow)
    assert shell(*steps).returncode == 0
    assert "Passed" in (project.folder / "summary.md").read_text()

    project.sweep(stages, name="net", params={"num_workers": 3})
    result = shell(*steps)
    assert result.returncode == 1
    assert b"Failed: 2 configurations fell by more than 5%, beyond noise." in result.stderr

    for names in (["net~1", "net"], ["benchmark-baseline.json"]):
        rows = project.json("compare", *names)["configurations"]
        assert [(row["verdict"], row["change"]) for row in rows] == [("slower", approx(-0.5))] * 2
        assert rows[0]["changed_settings"] == {"num_workers": {"before": 4, "after": 3}}
    assert "num_workers=4 -> num_workers=3" in project.trawl("compare", "net~1").stdout
    assert "fewer than 4" in project.trawl("compare", "net~3", status=2).stderr


@pytest.mark.parametrize(
    ("after", "verdict", "status", "message"),
    [
        (runs("b", 99), "within_noise", 0, None),
        (runs("b", 120), "faster", 0, None),
        (runs("b", 96), "slower", 0, "may have fallen"),
        (runs("b", 94), "slower", 1, "beyond noise"),
        (runs("b", 90, margin=0.2), "within_noise", 0, "but within noise"),
        (runs("b", 94, provenance={"host": "node2"}), "within_noise", 0, "but within noise"),
        (runs("b", 90, provenance={"host": "node2"}), "slower", 1, "beyond noise"),
        (runs("b", 70, 110, 90), "within_noise", 0, "but within noise"),
        (runs("b", 90, margin=None), "unsure", 1, "no interval"),
        (runs("b", 50, state="pruned"), "unsure", 1, "nothing could be compared"),
        (runs("b", None), "broken", 1, "failed now"),
        (runs("b", None, state="oom"), "broken", 1, "failed now"),
        (runs("b", 100, None), "broken", 1, "failed now"),
        (runs("b", None, state="cancelled"), "not_run", 1, "did not run now"),
        (runs("b", 100, mode="noop"), "added", 1, "nothing could be compared"),
        (runs("b", 100, gpu="h100"), "added", 1, "nothing could be compared"),
        (runs("b", 100, stage="renamed", cluster="other"), "within_noise", 0, None),
        (runs("b", 100, reused_from="a-a1"), "within_noise", 0, "the very same measurement"),
    ],
)
def test_the_gate(project, after, verdict, status, message):
    result = compare(project, runs("a", 100), after, "--fail-below", "5%", status=status)
    assert result["configurations"][0]["verdict"] == verdict
    said = result["gate"]["failures" if status else "warnings"]
    assert message in " ".join(said) if message else said == []


def test_one_broken_configuration_fails_the_gate_among_sound_ones(project):
    before = [
        exported_row("a", x, rate, params={"x": x}) for x, rate in enumerate([100, 100, None, None, 100])
    ]
    after = [exported_row("b", x, rate, params={"x": x}) for x, rate in enumerate([100, None, 100, None])]
    result = compare(project, before, after, "--fail-below", "5%", status=1)
    verdicts = ["within_noise", "broken", "mended", "no_result", "removed"]
    assert [row["verdict"] for row in result["configurations"]] == verdicts
    assert result["gate"]["warnings"] == [
        "1 configuration of the first sweep had no counterpart in the second"
    ]
    compare(project, before, after, "--fail-below", "5%", "--where", "x!=1")
    assert compare(project, before, after)["gate"] is None


def test_with_no_allowance_the_interval_is_welchs(project):
    before, after = runs("a", 98, 100, 102, margin=1e-6), runs("b", 88.2, 90, 91.8, margin=1e-6)
    (row,) = compare(project, before, after, "--noise", "0%")["configurations"]
    # Each side deviates by 2% over 3 runs, which gives 4 degrees of freedom.
    margin = 2.776445 * math.sqrt(2 * 0.02**2 / 3)
    assert row["change_ci95"] == approx([0.9 * math.exp(-margin) - 1, 0.9 * math.exp(margin) - 1])


def noisy_sweep(name, generator, speed):
    """10 configurations of 3 repeats that scatter by 3%, on a day that moves them all by 1%."""
    day = speed * generator.gauss(1, 0.01)
    return [
        exported_row(name, number, day * generator.gauss(100, 3), params={"x": number // 3})
        for number in range(30)
    ]


def test_unchanged_sweeps_rarely_raise_an_alarm_and_slower_ones_do(project):
    generator = random.Random(1)

    def raises_alarm(speed):
        result = compare(project, noisy_sweep("a", generator, 1), noisy_sweep("b", generator, speed))
        return any(row["verdict"] == "slower" for row in result["configurations"])

    assert sum(raises_alarm(1) for _ in range(30)) <= 2
    assert all(raises_alarm(0.88) for _ in range(3))


def test_differences_in_provenance_are_named(project):
    facts = {"host": "node1", "gpu_driver": "550", "packages": {"torch": "2.4", "numpy": "2"}}
    newer = facts | {"packages": {"torch": "2.5", "numpy": "2"}, "git_commit": "abc"}
    only_after = exported_row("b", 9, 5, gpu="cpu", provenance={"host": "other"})
    result = compare(
        project, runs("a", 100, provenance=facts), [*runs("b", 90, provenance=newer), only_after]
    )
    assert result["provenance"] == [
        {"name": "git_commit", "before": [], "after": ["abc"]},
        {"name": "packages.torch", "before": ["2.4"], "after": ["2.5"]},
    ]
    text = project.trawl("compare", "before.json", "after.json").stdout
    assert re.search(r"packages.torch +2.4 +2.5", text) and re.search(
        r"100 +90 +-10.0% +-12.8% to -7.2% +slower", text
    )
    table = read_csv(project.trawl("compare", "before.json", "after.json", "--format", "csv").stdout)
    assert float(table[0]["change"]) == approx(-0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.json", "a.json"], "missing.json: it cannot be read: No such file"),
        (["a.json", "a.json", "--fail-below", "5"], "write it like 2%"),
        (["a.json", "two.json"], "several sweeps"),
        (["empty.json", "a.json"], "no trials"),
        (["a.json"], "there are no sweeps"),
    ],
)
def test_bad_input_is_not_taken_for_a_slowdown(project, arguments, message):
    project.write("a.json", runs("a", 100))
    project.write("two.json", runs("a", 100) + runs("b", 100))
    project.write("empty.json", [])
    assert message in project.trawl("compare", *arguments, status=2).stderr


def test_users_text_stays_text(project, trackers):
    for name in "ab":
        rows = [
            exported_row(name, number, 100, stage=text, sweep=text, provenance={text: name + text})
            for number, text in enumerate(AWKWARD[1:] + AWKWARD[:1])
        ]
        project.write(f"{name}.json", rows)
    assert_stays_text(project, trackers, ["compare", "a.json", "b.json"], AWKWARD)
