"""Merging a colleague's store or export."""

import json
import shutil
import sqlite3

import pytest
from project import Project, acts, is_alive, wait_until
from tables import exported_row, journal_line

STAGES = [
    {"name": "data", "mode": "noop", "sweep": {"num_workers": [2, 4]}},
    {"name": "tune", "sweep": {"act": ["fine", "crash", "gate"]}},
    {"name": "last", "repeats": 2},
]


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    """Beside the store are `early` and `early.json`, from while the sweep ran, `late.json` and `alone.db`."""
    project = Project(tmp_path_factory.mktemp("colleague") / "runs")
    project.sweep(STAGES, name="net", notify="$SECRET_HOOK")
    project.id = project.json("submit", "sweep.yaml")["id"]
    project.wait_at_gate()
    project.trawl("export", "-o", "early.json")
    copy_sweep(project, project.folder / "early")
    controller = project.json("status")["controller"]["pid"]
    project.open_gate()
    wait_until(lambda: not is_alive(controller))
    project.trawl("export", "-o", "late.json")
    shutil.copy(project.store / "trawl.db", project.folder / "alone.db")
    project.late = [comparable(row) for row in project.rows()]
    yield project
    project.clean_up()


def copy_sweep(colleague, store):
    passing = shutil.ignore_patterns(".draft-*", "leases", "jobs", "trawl")
    shutil.copytree(colleague.store / "sweeps", store / "sweeps", ignore=passing)
    return store / "sweeps" / colleague.id


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "programs" not in path.parts)
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def comparable(row):
    """A fact that is not known may be null, or left out."""
    known = {name: value for name, value in (row["provenance"] or {}).items() if value is not None}
    return row | {"imported_from": None, "provenance": known}


def imported_rows(project, label="lab"):
    rows = project.json("export", "net")
    assert {row["imported_from"] for row in rows} == {label}
    return [comparable(row) for row in rows]


def outcome(project, source):
    (report,) = project.json("import", source, "--label", "lab")
    return report["outcome"], report["new_results"]


@pytest.mark.parametrize("source", [".", ".trawl/trawl.db", "alone.db", "late.json"])
def test_each_kind_of_source_gives_the_same_rows_once_and_for_good(project, colleague, source):
    untouched = contents(colleague.folder)
    assert outcome(project, colleague.folder / source) == ("added", 7)
    assert imported_rows(project) == colleague.late
    assert project.json("best", "net")[0]["trial_id"] == colleague.json("best")[0]["trial_id"]
    assert project.json("status", "net").items() >= {"state": "done", "imported_from": "lab"}.items()
    stored = contents(project.store)
    assert outcome(project, colleague.folder / source) == ("unchanged", 0)
    assert contents(project.store) == stored
    project.trawl("rebuild")
    assert imported_rows(project) == colleague.late
    assert contents(colleague.folder) == untouched


@pytest.mark.parametrize("later", [".trawl", "late.json"])
@pytest.mark.parametrize("earlier", ["early", "early.json"])
def test_a_later_copy_adds_what_is_new_and_an_earlier_one_takes_nothing_away(
    project, colleague, earlier, later
):
    # As on NFS, for half of them.
    project.environment["TRAWL_SHARED_STORE"] = str(int(later == ".trawl"))
    assert outcome(project, colleague.folder / earlier) == ("added", 4)
    assert project.json("status", "net", "--watch")["state"] == "unfinished"
    assert [row["state"] for row in imported_rows(project)][2:] == ["done", "failed", "pending"]
    assert outcome(project, colleague.folder / later) == ("updated", 3)
    assert outcome(project, colleague.folder / earlier) == ("unchanged", 0)
    assert imported_rows(project) == colleague.late
    assert project.json("status", "net")["state"] == "done"


@pytest.mark.parametrize("source", ["early", "late.json"])
def test_the_other_commands_read_an_imported_sweep(project, colleague, source):
    project.trawl("import", colleague.folder / source)
    project.trawl("report", "net", "-o", "report.html")
    assert "the crash that was asked for" in (project.folder / "report.html").read_text()
    advice = project.trawl("advise", "net").stdout
    assert "samples/s" in advice and "built-in" not in advice
    assert "local" in project.trawl("waits").stdout


def test_what_was_imported_can_be_passed_on(project, colleague):
    project.trawl("import", colleague.folder / "late.json", "--store", "between")
    assert outcome(project, "between") == ("added", 7)
    assert imported_rows(project) == colleague.late


def test_an_imported_sweep_is_never_the_default_nor_taken_for_ones_own(project, colleague):
    newer = [exported_row("theirs", 1, 100, ended=4e9)]
    project.trawl("import", project.write("newer.json", newer))
    assert "only imported sweeps; name one: net" in project.trawl("status", status=2).stderr
    project.sweep(acts("fine"), name="net")
    own = project.json("run", "sweep.yaml")[0]["sweep_id"]
    assert [project.json("status", *name)["id"] for name in ([], ["net"], ["theirs"])] == [own, own, "theirs"]
    rows = project.rows()
    assert outcome(project, project.write("own.json", [rows[0] | {"samples_per_s": 1, "ended": 4e9}])) == (
        "own",
        0,
    )
    assert project.rows() == rows
    assert project.query("SELECT count(imported_from), count(*) FROM results") == [(1, 2)]


def test_nothing_of_an_imported_sweep_is_run_or_contacted(project, colleague):
    spec_file = copy_sweep(colleague, project.folder / "theirs") / "sweep.json"
    shutil.rmtree(spec_file.parent / "clusters")
    shutil.copytree(
        colleague.folder / "early/sweeps" / colleague.id / "clusters", spec_file.parent / "clusters"
    )
    spec = json.loads(spec_file.read_text())
    spec["clusters"][0]["site"] |= {"ssh": "their-login", "scheduler": "slurm", "setup": ["touch ran"]}
    spec_file.write_text(json.dumps(spec))
    for program in ("ssh", "sbatch", "squeue", "sacct", "scancel"):
        project.shadow(program, 'touch "$TMPDIR/ran"')
    project.trawl("import", "theirs")
    stored = contents(project.store)
    for command in ("resume", "cancel", "retry", "login", "logs", "advance", "controller", "mirror"):
        assert "was imported" in project.trawl(command, colleague.id, status=2).stderr
    assert "was imported" in project.trawl("profile", f"{colleague.id}-a1", status=2).stderr
    project.trawl("advance")
    assert "was imported" in project.trawl("advise", "net", "--estimate", status=2).stderr
    assert "can only be read" in project.trawl("status", "net").stdout
    assert contents(project.store) == stored and not list(project.scratch.iterdir())
    kept = (project.store / "sweeps" / colleague.id / "sweep.json").read_text()
    assert not [word for word in ("their-login", "touch ran", "SECRET_HOOK") if word in kept]


def damage(kind, sweep):
    journal = max(
        (sweep / "clusters/local/journals").glob("trawl-*.journal"), key=lambda path: path.stat().st_size
    )
    text, spec = journal.read_text(), json.loads((sweep / "sweep.json").read_text())
    match kind:
        case "flipped byte":
            journal.write_text(text.replace("trial_ended", "trial_endef", 1))
        case "newer journal":
            journal.write_text(journal_line({"type": "journal", "format": 99}))
        case "another sweep's trial":
            journal.write_text(text + journal_line({"type": "trial_reused", "trial": "kept-a1"}))
        case "record without its fields":
            journal.write_text(text + journal_line({"type": "job_planned"}))
        case "count that is none":
            journal.write_text(text + journal_line({"type": "stage_opened", "stage": 1e300}))
        case "winner that never ran":
            journal = next(journal.parent.glob("controller-*.journal"))
            records = [json.loads(line[9:]) for line in journal.read_text().splitlines()]
            next(record for record in records if record.get("winners"))["winners"][0]["trial"] = "none"
            journal.write_text("".join(map(journal_line, records)))
        case "newer sweep":
            spec["format"] = 99
        case "cluster outside":
            spec["clusters"][0]["site"]["name"] = "../../../../outside"
        case "newer database":
            sqlite3.connect(sweep.parent.parent / "trawl.db").execute(
                "PRAGMA user_version = 99"
            ).connection.close()
    (sweep / "sweep.json").write_text(json.dumps(spec)[: 50 if kind == "cut sweep" else None])


def assert_refused(project, source, message):
    project.trawl("import", project.write("kept.json", [exported_row("kept", 1, 100)]))
    stored = contents(project.folder.parent)
    assert message in project.trawl("import", source, status=2).stderr
    assert contents(project.folder.parent) == stored


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("flipped byte", "is damaged at byte"),
        ("newer journal", "newer trawl"),
        ("newer sweep", "newer trawl"),
        ("newer database", "newer trawl"),
        ("cut sweep", "sweep.json is damaged"),
        ("another sweep's trial", "is not of its sweep"),
        ("record without its fields", "is damaged at byte"),
        ("winner that never ran", "winner is not one of its trials"),
        ("count that is none", "'stage' has a value that it cannot have"),
        ("cluster outside", "cannot be a name"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_with_nothing_changed(project, colleague, kind, message):
    damage(kind, copy_sweep(colleague, project.folder / "theirs"))
    assert_refused(project, "theirs", message)


def test_a_database_that_is_cut_short_is_refused(project, colleague):
    whole = (colleague.folder / "alone.db").read_bytes()
    (project.folder / "cut.db").write_bytes(whole[: len(whole) // 2])
    assert_refused(project, "cut.db", "Nothing was imported")


GOOD = exported_row("fine", 1, 100)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([GOOD, exported_row("../../outside", 1, 100)], "cannot be a sweep's id"),
        ([GOOD, exported_row("s", 1, 100, cluster="../../../outside")], "cannot be a name"),
        ([GOOD, exported_row("s", 1, 100, trial_id="kept-a1")], "is not of its sweep"),
        ([GOOD, exported_row("s", 1, 100, job="../../outside")], "is not of its sweep"),
        ([GOOD, exported_row("s", 1, 100), exported_row("s", 2, 100, mode="noop")], "does not have"),
        ([GOOD, GOOD | {"samples_per_s": 5}], "row 2: trial fine-a1 has another row"),
        ([GOOD | {"samples_per_s": "fast"}], "row 1: 'samples_per_s' must be a number"),
        ([GOOD | {"resources": {"cpus": 2**32 + 1}}], "must be from 1 to 40000"),
        ([GOOD | {"resources": {"cpus": 40_000, "nodes": 40_000}}], "more CPUs or memory than any cluster"),
        ([{"gpu": "a100"}], "without --columns"),
        ({"rows": [GOOD]}, "not a list of trials"),
        (json.dumps([GOOD], indent=1)[:-30], "at line"),
        ('[{"params":' + "[" * 100_000, "nested more than"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_export_is_refused_whole(project, content, message):
    assert_refused(project, project.write("bad.json", content), message)


def test_an_export_saved_on_windows_reads_the_same(project):
    text = json.dumps([exported_row("s", 1, 100, stage="données")], indent=1, ensure_ascii=False)
    (project.folder / "rows.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    project.trawl("import", "rows.json")
    assert [(row["stage"], row["samples_per_s"]) for row in project.json("export", "s")] == [("données", 100)]


def test_a_cluster_that_skipped_the_last_stage_has_finished(project, colleague):
    rows = colleague.late
    first = [row for row in rows if row["stage"] == rows[0]["stage"]]
    assert len(first) < len(rows)
    elsewhere = [
        row
        | {"cluster": "other", "trial_id": row["trial_id"].replace("-a", "-b"), "job": None, "job_id": None}
        for row in first
    ]
    project.trawl("import", project.write("both.json", rows + elsewhere))
    assert [cluster["state"] for cluster in project.json("status", "net")["clusters"]] == ["done", "done"]
