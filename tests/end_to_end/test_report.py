"""trawl report, as Chromium shows it."""

import contextlib
import json
import re
import shutil
import sqlite3

import pytest
from builds import needs_worker
from finished_report import PARAMS, WORKLOAD, column, report, search
from project import acts, wait_until

pytest_plugins = ["finished_report"]
HOSTILE = [
    "=1+1",
    "<script>window.ran = 1</script>",
    "</script><img src=x onerror='window.ran = 1'>",
    "<!-- <script>",
    "a|b 50%_& &lt; \"' \\ \u2028 \u4e2d",
    "__proto__",
]
approx = pytest.approx


def test_the_page_loads_nothing_and_draws_every_section(page, finished):
    file = finished.folder / "report.html"
    assert page.requests() == [file.as_uri()]
    sections = page.run("return [...document.querySelectorAll('section')].map(section => section.id)")
    assert (
        sections
        == "advice gpus waits cost workers parameters phases usage stages jobs trials provenance".split()
    )
    assert page.texts(".tile strong")[:3] == ["1,500", "15×", "16 of 17"]
    assert page.run("return [...document.querySelectorAll('canvas')].every(canvas => Chart.getChart(canvas))")
    assert "Chart.js Contributors\n * Released under the MIT License" in file.read_text()
    assert "not-for-the-page" not in file.read_text()


def test_the_advice_is_that_of_the_command_and_follows_the_size_of_the_job(page, finished):
    advice = finished.json("advise")
    assert page.texts(".answer .summary") == [answer["summary"] for answer in advice["answers"]]
    assert page.texts(".answer li") == [line for answer in advice["answers"] for line in answer["evidence"]]
    assert page.text(".request .summary") == "Ask birch for 1 × fast and 1 CPU"
    assert "batch_size=256\nnum_workers=4\nprecision=bf16" in page.texts(".request pre")
    assert page.chart("#waits", 1).drawn("x", lengths=True)["training"][0] == approx(
        3_000_000 / 1500, rel=0.02
    )

    finished.trawl("report", "--samples", "9e6", "-o", "longer.html")
    page.open(finished.folder / "longer.html")
    assert page.texts("#waits h3")[1] == "Time to finish 9,000,000 samples"


def test_throughput_is_drawn_against_wait(page, finished):
    best = {f"{row['gpu']} on {row['cluster']}": row for row in finished.json("best")}
    chart = page.chart("#waits")
    assert chart.drawn("y") == {name: approx([row["samples_per_s"]]) for name, row in best.items()}
    assert chart.drawn("x") == {name: approx([row["wait_s"]], abs=1e-3) for name, row in best.items()}


def test_throughput_against_workers_is_drawn_for_each_cluster_and_hovering_gives_the_value(page):
    assert page.texts("#workers h3") == ["birch", "cedar"]
    birch, cedar = page.chart("#workers", 0), page.chart("#workers", 1)
    assert birch.labels("x") == ["1", "2", "4", "8"]
    assert birch.drawn("y") == {
        "data (noop) · cpu": approx([1000, 2000, 4000, 4000]),
        "fastest in mode train (fast)": approx([1500] * 4),
    }
    assert cedar.drawn("y")["data (noop) · cpu"] == approx([500, 1000, 2000, 2000])
    cedar.hover(cedar.centre(0, 1))
    title, rate, *_ = wait_until(cedar.tooltip)
    assert "cpu on cedar · num_workers=2" in title and rate == "1,000 samples/s"


def test_gpu_types_are_compared_with_their_intervals(page, finished):
    compared = {(row["cluster"], row["gpu"]): row for row in finished.rows() if row["stage"] == "gpus"}
    rows = [compared[place] for place in [("birch", "fast"), ("birch", "slow"), ("cedar", "slow")]]
    chart = page.chart("#gpus")
    assert chart.labels("y")[:2] == [["fast on birch", "stage tune"], ["fast on birch", "stage gpus"]]
    assert chart.drawn("x")["samples/s"] == approx([1500] + [row["samples_per_s"] for row in rows], rel=1e-4)

    low, high = rows[0]["ci95"]
    x = chart.run("return chart.scales.x.getPixelForValue(given[0])", (rows[0]["samples_per_s"] + high) / 2)
    whisker = chart.colour_at({"x": x, "y": chart.centre(0, 1)["y"]})
    assert whisker[3] > 100 and max(whisker[:3]) < 100
    chart.hover(chart.centre(0, 1))
    assert f"95% interval: {low:.0f} to {high:.0f}" in wait_until(chart.tooltip)


def test_repeats_have_the_interval_that_best_gives(browser, project):
    # Each run's own interval is wide, but the runs agree, so that of their mean has no width.
    stages = [{"gpus": "cpu", "repeats": 3, "sweep": {"num_workers": [1, 2]}}]
    project.sweep(stages, workload=WORKLOAD, params=PARAMS | {"noise": True})
    project.trawl("run", "sweep.yaml")
    (best,) = project.json("best")
    low, high = best["ci95"]
    assert project.rows()[-1]["ci95"][1] > 1.01 * high
    chart = browser.open(report(project)).chart("#workers")
    drawn = chart.run("return chart.data.datasets[0].data[1]")
    assert [drawn["low"], drawn["y"], drawn["high"]] == approx([low, best["samples_per_s"], high], rel=1e-4)
    assert "the mean of 3 runs" in " ".join(drawn["tip"])


def test_the_heat_map_marks_what_ran_out_of_memory_and_can_be_turned(page):
    assert page.cells("#parameters .heat")[1:] == [
        ["precision", "64", "256"],
        ["bf16", "1,200", "1,500"],
        ["fp32", "800", "OOM"],
    ]
    assert page.texts("#parameters td.best") == ["1,500"]
    page.hover("#parameters td.oom")
    assert "CUDA out of memory" in wait_until(lambda: page.text("#tip"))
    page.choose("#parameters", "Rows", "GPU type")
    assert page.cells("#parameters .heat")[2:] == [["fast on birch", "1,200", "1,500"]]
    assert page.texts("#parameters td.some-oom") == ["1,500"]
    page.choose("#parameters", "Stage", "data")
    assert page.cells("#parameters .heat")[3] == ["cpu on cedar", "500", "1,000", "2,000", "2,000"]


def test_phases_are_shares_of_the_step(page):
    shares = page.chart("#phases").drawn("x", lengths=True)
    assert list(shares) == ["data_wait", "forward", "the rest"]
    assert [values[0] for values in shares.values()] == approx([0.25, 0.5, 0.25], abs=0.005)


@needs_worker
def test_the_built_in_loaders_phases_are_not_stacked_with_the_step(browser, project):
    project.sweep(
        [{"gpus": "cpu"}],
        workload={"model": "mlp", "dataset": "synthetic"},
        params={"batch_size": 4, "image_size": 32},
        measure={"min_time": 0.1, "max_time": 0.2},
    )
    project.trawl("run", "sweep.yaml")
    page = browser.open(report(project))
    step, loader = page.chart("#phases", 0).drawn("x"), page.chart("#phases", 1).drawn("x")
    assert {"data_wait", "forward", "backward"} <= set(step) and not set(step) & set(loader)
    assert loader and set(loader) <= {"read", "decode", "transform", "collate"}


def test_scaling_is_drawn_with_each_ranks_step_and_its_collectives(browser, project):
    stages = [{"gpus": "cpu", "sweep": {"ranks_per_node": [1, 2, 4]}}]
    project.sweep(stages, workload=WORKLOAD, params=PARAMS | {"batch_size": 10}, resources={"cpus": 1})
    project.trawl("run", "sweep.yaml")
    page = browser.open(report(project))
    speedup, efficiency = (list(page.chart("#scaling", i).drawn("y").values()) for i in range(2))
    assert speedup == [approx([1, 1.6, 3.2]), approx([1, 2, 4])]
    assert efficiency[0] == approx([1, 0.8, 0.8])
    last = page.rows("#scaling table")[-1]
    assert [last[name] for name in ["Ranks", "Communication a step", "Not hidden"]] == [
        "4",
        "400 ms",
        "250 ms",
    ]
    assert page.chart("#gpus").labels("y")[0][0] == "4 × cpu"

    step = page.chart("#ranks").drawn("x", lengths=True)
    assert step["waiting for other ranks"] == approx([0.25] * 4, abs=0.01)
    (collective,) = page.rows("#collectives table")
    assert [collective[name] for name in ["Operation", "Calls", "Bytes", "Time"]] == [
        "allreduce",
        "41",
        "41 KiB",
        "16.4 s",
    ]


def test_utilisation_and_memory_are_those_of_the_chosen_trial(page, finished):
    (option,) = [text for text in page.texts("#usage option") if text.startswith("a1: start")]
    page.choose("#usage", "Trial", option)
    stored = finished.query("SELECT seconds, ram FROM telemetry WHERE trial LIKE '%-a1' AND ram IS NOT NULL")
    use, memory = page.chart("#usage", 0), page.chart("#usage", 1)
    assert use.drawn("y")["GPU"][0] == approx(0.9)
    assert memory.drawn("y")["GPU memory"][0] == approx(20)
    assert memory.drawn("x")["RAM"] == approx([seconds for seconds, _ in stored], rel=1e-4)
    assert memory.drawn("y")["RAM"] == approx([ram / 2**30 for _, ram in stored], rel=1e-4)


def test_the_timeline_shows_each_jobs_wait_and_run(page, finished):
    stored = finished.query("SELECT started - submitted, run_s FROM waits ORDER BY submitted")
    bars = page.chart("#jobs").drawn("x", lengths=True)
    assert bars["queued"] == approx([wait for wait, _ in stored], abs=0.05)
    assert bars["allocated, no trial"] == approx([run for _, run in stored], abs=0.05)
    assert len(bars["tune"]) == 1 and len(bars["gpus"]) == 3


def test_trials_are_sorted_filtered_and_opened(page):
    page.click("#trials th button", "samples/s")
    assert column(page, "samples/s")[:3] == ["4,000", "4,000", "2,000"]
    page.click("#trials th button", "samples/s")
    assert (column(page, "samples/s")[0], column(page, "state")[-1]) == ("50", "oom")
    search(page, "BF16 batch_size > 100")
    assert column(page, "samples/s") == ["1,500"]
    search(page, "state!=done")
    (failed,) = column(page, "trial")
    page.click("#trials td button", failed)
    assert "CUDA out of memory" in page.text("dialog[open]")
    page.click("dialog button", "Close")
    search(page, " ")
    page.choose("#trials", "Cluster", "cedar")
    page.choose("#trials", "Stage", "data")
    assert column(page, "samples/s") == ["500", "1,000", "2,000", "2,000"]


def test_provenance_names_the_software_and_the_cards(page, finished):
    facts = dict(zip(page.texts("#provenance dt"), page.texts("#provenance dd"), strict=True))
    assert facts["file"] == str(finished.folder / "sweep.yaml")
    assert facts["kernel"] == finished.rows()[0]["provenance"]["kernel"]
    where = "fast on birch, slow on birch, slow on cedar"
    assert ["gpu_model", "NVIDIA A100", where] in page.cells("#provenance table")


def test_it_follows_the_systems_theme_and_the_button_and_fits_a_phone(browser, finished):
    def brightness():
        background = page.run("return getComputedStyle(document.body).backgroundColor")
        chart = page.chart("#gpus")
        return int(re.findall(r"\d+", background)[0]), sum(chart.colour_at(chart.centre(0, 0))[:3])

    page = browser.open(finished.folder / "report.html", width=360, scheme="dark")
    assert page.run("return document.documentElement.scrollWidth") <= 360
    dark_page, dark_bar = brightness()
    page.find("#theme").click()
    light_page, light_bar = brightness()
    assert dark_page < 50 < 200 < light_page and dark_bar > light_bar > 0
    assert page.errors() == []


def test_without_chart_js_the_values_are_in_tables_and_the_page_says_why(browser, finished, tmp_path):
    whole = (finished.folder / "report.html").read_text()
    bare = tmp_path / "bare.html"
    bare.write_text(re.sub(r'(?s)(<script id="chart-library">).*?(</script>)', r"\1\2", whole))
    page = browser.open(bare)
    assert "built without Chart.js" in page.text(".notice") and not page.texts("canvas")
    assert [row["samples/s"] for row in page.rows("#workers table")] == ["1,000", "2,000", "4,000", "4,000"]


def test_names_and_values_stay_text(browser, project):
    texts = {"text": [*HOSTILE, "{{script}}"]}
    stages = [{"name": "good", "sweep": texts}, {"name": "bad", "params": {"fail": True}, "sweep": texts}]
    everything = " ".join(HOSTILE)
    project.sweep(stages, workload={"command": [*WORKLOAD["command"], everything]}, params=PARAMS)
    project.trawl("run", "sweep.yaml", status=1)
    page = browser.open(report(project))
    assert column(page, "text") == texts["text"] * 2
    assert everything in page.text("#provenance")
    for number, text in enumerate(HOSTILE):
        assert text in page.texts("#provenance dt") and text in page.text("#stages")
        page.click("#trials td button", f"a{number + 1}")
        assert {text, f"phase.{text}", "1,281,167"} <= set(page.texts("dialog[open] td"))
        page.click("dialog[open] button", "Close")
    assert page.run("return [window.ran, document.scripts.length, document.images.length]") == [None, 3, 0]
    assert page.errors() == []


def test_a_sweep_with_nothing_yet_then_unfinished_then_failed(browser, project):
    project.sweep(acts("crash", "gate", "cuda_oom"))
    project.trawl("submit", "sweep.yaml")
    project.wait_at_gate()
    wait_until(lambda: project.states() == ["failed", "running", "pending"])
    page = browser.open(report(project))
    assert "still running when this was written. 1 of the 3 trials" in page.text(".notice")
    assert column(page, "state") == ["failed", "running", "pending"]
    assert page.rows("#jobs table")[0]["State"] == "running"

    (spec,) = project.store.glob("sweeps/*/sweep.json")
    just_submitted = project.folder / "new"

    def records(_, names):
        return [name for name in names if name.endswith(".journal")]

    shutil.copytree(spec.parent, just_submitted / "sweeps" / spec.parent.name, ignore=records)
    project.trawl("report", "--store", just_submitted, "-o", "empty.html")
    page = browser.open(project.folder / "empty.html")
    assert "No trial had been planned yet" in page.text(".notice")
    assert "No job has been submitted" in page.text("#absent") and not page.texts("canvas")


def test_a_sweep_in_which_every_trial_failed_says_why(browser, project):
    project.sweep(acts("crash", "cuda_oom"))
    project.trawl("run", "sweep.yaml", status=1)
    page = browser.open(report(project))
    assert "did not succeed on local" in page.text(".notice.bad")
    assert page.text("main").count("did not succeed on local") == 1
    assert len(page.texts(".answer.unknown")) == 4 and not page.texts(".request")
    assert "the crash that was asked for" in page.text("#stages")
    assert page.cells("#parameters .heat")[2] == ["cpu", "failed", "OOM"]
    assert "No trial has a rate" in page.text("#absent")
    assert not re.search(r"NaN|undefined|null|Infinity", page.text("main"))


def test_an_imported_export_has_a_report_too(browser, finished, project):
    finished.trawl("export", "-o", project.folder / "theirs.json")
    project.trawl("import", "theirs.json")
    project.trawl("report", "demo", "-o", "report.html")
    page = browser.open(project.folder / "report.html")
    assert "imported results" in page.text("header") and "An export holds no jobs" in page.text("#absent")
    assert page.cells("#parameters .heat")[3] == ["fp32", "800", "OOM"]
    assert page.chart("#gpus").drawn("x")["samples/s"][0] == approx(1500)
    assert not re.search(r"NaN|undefined|null|Infinity", page.text("header, main"))


def test_where_the_page_goes(finished):
    name = f"trawl-{finished.json('status')['id']}.html"
    assert name in finished.trawl("report", "demo").stderr
    assert (finished.folder / name).read_text().endswith("</html>\n")
    assert finished.trawl("report", "-o", "-").stdout.startswith("<!DOCTYPE html>")
    assert "no folder 'nowhere'" in finished.trawl("report", "-o", "nowhere/a.html", status=2).stderr
    assert "not a file's name" in finished.trawl("report", "-o", ".", status=2).stderr
    assert "no sweep 'dem0'" in finished.trawl("report", "dem0", "-o", "a.html", status=2).stderr
    assert not (finished.folder / "a.html").exists()


def grown(finished, folder, total, cause=None):
    """The report of a copy of the store, in which the last stage has many more trials, each as large as a real one."""
    shutil.copytree(finished.store, folder / "store", symlinks=True, ignore=lambda *_: ["programs"])
    point = {"cpu_cores": 3.217, "ram": 8123456789, "gpus": [{"utilization": 0.871, "memory": 31234567890}]}
    series = json.dumps([point | {"seconds": 0.517 * i} for i in range(60)])
    with contextlib.closing(sqlite3.connect(folder / "store/trawl.db")) as database, database:
        names = [name for _, name, *_ in database.execute("PRAGMA table_info(trials)")]
        values = "json_object('batch_size', 1 + i % 100, 'precision', 'p' || (i / 100))"
        rate = "100 + i * 7919 % 10007 / 10.007"
        changed = {"id": "sweep_id || '-a' || (100 + i)", "number": "100 + i", "configuration": "100 + i"}
        changed |= {
            "swept": values,
            "params": f"json_patch(params, {values})",
            "cause": ":cause || i || :cause",
        }
        changed |= {"samples_per_s": rate, "ci_low": f"({rate}) * 0.98", "ci_high": f"({rate}) * 1.02"}
        ((model,),) = database.execute("SELECT id FROM trials WHERE stage = 3 ORDER BY number LIMIT 1")
        given = {"model": model, "count": total - len(finished.rows()), "series": series, "cause": cause}
        copies = "FROM trials WHERE number > 100"
        for statement in [
            f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
                INSERT INTO trials SELECT {", ".join(changed.get(name, name) for name in names)}
                FROM trials, n WHERE id = :model""",
            f"""INSERT INTO measurements SELECT id, name, value * (1 + number / 70001.0)
                FROM (SELECT id, number {copies}), measurements WHERE trial = :model""",
            f"INSERT INTO recordings (trial, series) SELECT id, :series {copies}",
        ]:
            database.execute(statement, given)
    finished.trawl("report", "--store", folder / "store", "-o", folder / "large.html")
    assert (folder / "large.html").stat().st_size < 5_000_000
    return folder / "large.html"


def test_ten_thousand_trials_fit_in_five_megabytes_and_can_all_be_found(browser, finished, tmp_path):
    page = browser.open(grown(finished, tmp_path, 10_000))
    assert page.text("#trials [role=status]") == "1 to 25 of 10,000 trials"
    assert page.run("return document.querySelectorAll('*').length") < 10_000
    page.click("#trials .pager button", "Last")
    assert column(page, "cluster")[-1] == "cedar"
    search(page, "precision=p77 batch_size=43")
    assert column(page, "trial") == ["a7842"]
    assert page.cells("#parameters .heat")[1][1:3] == ["1–7", "8–14"]


def test_what_does_not_fit_is_left_out_and_the_page_says_so(browser, finished, tmp_path):
    page = browser.open(grown(finished, tmp_path, 2800, cause="<" * 190))
    held = re.search(r"holds ([\d,]+) of the 2,800 trials", page.text(".notice"))[1]
    assert page.text("#trials [role=status]") == f"1 to 25 of {held} trials"
    page.choose("#trials", "Stage", "data")
    assert len(column(page, "trial")) == 8
    assert page.texts(".tile strong")[0] == "1,500"
