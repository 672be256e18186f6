"""Programs that know nothing of trawl, and only print their figures."""

import pytest


def printing(script, **metrics):
    return {"command": ["bash", "-c", script], "metrics": metrics}


def test_a_program_that_prints_rates_for_ever_is_measured_and_stopped(project):
    script = r"while :; do printf '\e[1m%s\e[0m examples/sec, loss 0.5\r' {{x}}; sleep 0.01; done"
    workload = printing(script, samples_per_s="{} examples/sec", loss=r"loss ([\d.]+)")
    project.sweep([{"sweep": {"x": [100, 412.5]}}], workload=workload, measure={"max_time": "0.5s"})
    (best,) = project.json("run", "sweep.yaml")
    assert (best["samples_per_s"], best["measurements"]["loss"]) == (pytest.approx(412.5), 0.5)


@pytest.mark.parametrize(
    ("metric", "output", "rate"),
    [
        ("samples_per_s", r"1 s\n100 s\n300 s\n", 150),
        ("samples_per_s", "1,200 s", 1200),
        ("steps_per_s", r"1 s\n5 s\n5 s\n", 160),
        ("step_s", r"9 s\r\n0.5 s\r\n0.5 s\r\n", 64),
    ],
)
def test_rates_are_averaged_by_time_and_a_lone_summary_serves(project, metric, output, rate):
    project.write("output", output.encode().decode("unicode_escape"))
    project.sweep([{}], workload=printing("cat output", **{metric: "{} s"}), params={"batch_size": 32})
    assert project.json("run", "sweep.yaml")[0]["samples_per_s"] == pytest.approx(rate)


def test_any_printed_figure_can_be_the_objective_under_a_constraint(project):
    script = "echo latency: $((100 / {{x}})) ms, memory: $(({{x}} << 30))"
    objective = {"minimize": "latency", "subject_to": {"memory": {"max": "4G"}}}
    stages = [{"sweep": {"x": [1, 4, 8]}, "objective": objective}]
    project.sweep(stages, workload=printing(script, latency="latency: {} ms", memory="memory: {}"))
    (best,) = project.json("run", "sweep.yaml")
    assert (best["params"], best["objective"]["value"], best["samples_per_s"]) == ({"x": 4}, 25, None)
    assert "latency=25" in project.trawl("best").stdout
    assert "x=4" in project.trawl("status").stdout


def test_a_pattern_that_matches_nothing_is_named(project):
    project.sweep([{}], workload=printing("echo 5 img/s", samples_per_s="{} examples/sec"))
    assert "matches '{} examples/sec'" in project.trawl("run", "sweep.yaml", status=1).stderr


def test_a_loss_that_diverged_cannot_win_with_an_earlier_value(project):
    stages = [{"sweep": {"last": ["0.5", "nan"]}, "objective": {"minimize": "loss"}}]
    project.sweep(stages, workload=printing("echo loss: 0.2; echo loss: {{last}}", loss="loss: {}"))
    assert project.json("run", "sweep.yaml")[0]["objective"]["value"] == 0.5


def test_a_program_is_not_stopped_in_its_warm_up_or_before_it_prints_the_objective(project):
    rates = "echo 1 ex/s; sleep 1; for i in {1..20}; do echo 100 ex/s; sleep 0.05; done"
    workload = printing(f"{rates}; echo acc 0.9", samples_per_s="{} ex/s", acc="acc {}")
    project.sweep([{}, {"objective": {"maximize": "acc"}}], workload=workload, measure={"max_time": "0.3s"})
    project.trawl("run", "sweep.yaml")
    first, second = project.rows()
    assert (first["samples_per_s"], second["measurements"]["acc"]) == (pytest.approx(100), 0.9)
