"""What a reader does with a report: filtering, printing, the keyboard, a phone."""

import base64
import subprocess

import pytest
from finished_report import PARAMS, WORKLOAD, column, report, search
from project import acts, wait_until

pytest_plugins = ["finished_report"]
ENTER = "\ue007"


def test_a_rate_that_is_not_of_training_is_marked_and_so_is_the_advised_trial(page, finished):
    page.click("#trials th button", "samples/s")
    assert column(page, "mode")[0] == "noop"
    page.click("#trials td button", column(page, "trial")[0])
    assert "mode noop, which loads data and trains nothing" in page.text("dialog[open]")
    page.click("dialog button", "Close")
    search(page, "mode=train")
    advised = finished.json("advise")["request"]["trial_id"].split("-")[1]
    assert (column(page, "trial")[0], column(page, "notes")[0].split(";")[0]) == (advised, "advised")


@pytest.mark.parametrize(
    ("query", "holds"),
    [
        ("first_step_s>0.4", lambda row: row["measurements"].get("first_step_s", 0) > 0.4),
        ("disk=500", lambda row: row["params"].get("disk") == 500),
        ("cpus<2 fp32", lambda row: row["params"]["precision"] == "fp32"),
        ("cluster=Cedar", lambda row: row["cluster"] == "cedar"),
        ("GPU==FAST", lambda row: row["gpu"] == "fast"),
        ("samples_per_s>1,100", lambda row: (row["samples_per_s"] or 0) > 1100),
        ("step<100ms", lambda row: row["measurements"].get("step_s", 1) < 0.1),
        ("phase.forward>=0.1s", lambda row: row["measurements"].get("phase.forward", 0) >= 0.1),
        ("gpu_memory>19GiB gpu_utilization>89%", lambda row: row["gpu"] != "cpu" and row["state"] == "done"),
    ],
)
def test_trials_are_filtered_by_anything_that_they_have(page, finished, query, holds):
    search(page, query)
    done = {row["trial_id"].split("-")[1] for row in finished.rows() if row["state"] == "done"}
    expected = {row["trial_id"].split("-")[1] for row in finished.rows() if holds(row)} & done
    assert expected and expected != done
    assert set(column(page, "trial")) & done == expected and not page.texts("#trials [role=alert]")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("batchsize>=256", "No trial has batchsize. Did you mean batch_size?"),
        ("loss<1", "No trial has loss."),
        ("step<3GiB", "step is a number, and 3gib is not a number or not in its unit."),
    ],
)
def test_a_filter_that_cannot_hold_says_why(page, query, said):
    search(page, query)
    assert page.text("#trials [role=alert]") == said


def test_every_trial_and_its_whole_cause_is_printed(browser, project, tmp_path):
    cause = "the cause " + "goes on " * 15 + "to its very end"
    stages = [{"sweep": {"x": {"from": 1, "to": 30}}}, {"params": {"fail": True, "text": cause}}]
    project.sweep(stages, workload=WORKLOAD, params=PARAMS)
    project.trawl("run", "sweep.yaml", status=1)
    page = browser.open(report(project))
    a4 = {"paperWidth": 8.27, "paperHeight": 11.69}
    (tmp_path / "page.pdf").write_bytes(
        base64.b64decode(page.driver.execute_cdp_cmd("Page.printToPDF", a4)["data"])
    )
    sheets = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True).split("\f")
    table = "".join(sheets).partition("Choose a heading")[2]
    assert {f"a{number}" for number in range(1, 32)} <= set(table.split())
    assert "toitsveryend" in "".join(table.split())
    headings = set(page.texts("h2"))
    assert not [sheet for sheet in sheets if set(sheet.strip().splitlines()[-1:]) & headings]
    assert len(column(page, "trial")) == 25

    page.click("#trials .pager button", "Next")
    assert page.run("return document.activeElement.textContent") == "Next"


def test_enter_opens_a_cell_and_enter_closes_it(page):
    page.find("#parameters td.best").send_keys(ENTER)
    assert page.texts("dialog[open] h2")
    page.driver.switch_to.active_element.send_keys(ENTER)
    wait_until(lambda: not page.texts("dialog"), patience=5)


def test_going_back_closes_a_trial(page):
    page.click("nav a", "Trials")
    page.click("#trials td button", "a1")
    page.driver.back()
    wait_until(lambda: not page.texts("dialog"), patience=5)


def test_on_a_phone_every_link_shows_and_no_tip_stays(browser, finished):
    page = browser.open(finished.folder / "report.html", width=390)
    assert page.run(
        "return [...document.querySelectorAll('nav a')].every(a => a.getBoundingClientRect().right <= 390)"
    )
    page.tap("#parameters td.best")
    wait_until(lambda: page.texts("dialog[open]"), patience=5)
    page.tap("dialog button")
    wait_until(lambda: not page.texts("dialog"), patience=5)
    assert page.run("return document.getElementById('tip').hidden")
    # A flag is never broken over two lines.
    assert page.run("return getComputedStyle(document.querySelector('.request pre')).whiteSpace") == "pre"


def test_copied_is_said_only_for_a_moment(page):
    page.run("navigator.clipboard.writeText = async () => {}")
    page.click(".snippet button", "Copy")
    wait_until(lambda: "Copied" in page.texts(".snippet button"), patience=5)
    wait_until(lambda: "Copied" not in page.texts(".snippet button"), patience=10)


def test_the_chosen_theme_outlasts_a_reload(page):
    page.find("#theme").click()
    page.click("nav a", "Trials")
    page.driver.refresh()
    assert page.run("return document.documentElement.dataset.theme") == "dark"


def test_points_that_lie_together_are_all_named(page):
    names = page.chart("#waits").run("return chart.legend.legendItems.map(item => item.text)")
    assert sorted(names) == ["fast on birch", "slow on birch", "slow on cedar"]


def test_a_trial_gives_its_units_and_explains_its_flags(page, finished):
    flagged = next(row for row in finished.rows() if "throttled" in row["flags"] and row["state"] == "done")
    page.click("#trials td button", flagged["trial_id"].split("-")[1])
    assert "throttled: heat or a fault held" in page.text("dialog .flag")
    shown = dict(page.cells("dialog .scroll:last-child table"))
    assert shown["phase.forward"].endswith("s") and shown["gpu_memory"] == "20 GiB"
    assert "trawl logs" in page.text("dialog")


def test_gpu_time_counts_only_the_jobs_that_had_a_gpu(page, finished):
    with_gpus = [job for job in finished.jobs() if job["gpu"] != "cpu"]
    assert len(with_gpus) < len(finished.jobs())
    assert f"in {len(with_gpus)} allocations" in page.texts(".tile .small")


def test_a_job_of_unknown_size_gets_no_time_to_finish_and_a_trial_that_never_ran_no_log(browser, project):
    project.sweep(acts("fine", "gate", "last"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    project.trawl("cancel")
    page = browser.open(report(project))
    assert "Time to finish" not in page.text("main") and "--samples or --epochs" in page.text("#waits")
    page.click("#trials td button", "a3")
    assert "trawl logs" not in page.text("dialog[open]")
