"""Choosing, filtering, sorting and pivoting the table of trials, and `best --by`."""

import json
import shutil

import pytest
from project import Project
from pytest import approx
from tables import AWKWARD, assert_stays_text, exported_row, journal_line, read_csv

GPUS = {"rtx8000": {"device": "0"}, "a100l": {"device": "1"}}
STAGES = [
    {"name": "start", "baseline": True, "gpus": "rtx8000", "params": {"batch_size": 256}},
    {"name": "data", "mode": "noop", "gpus": "cpu", "sweep": {"num_workers": [2, 4]}},
    {"name": "gpus", "gpus": ["cpu", "all"], "params": {"act": "fit"}, "sweep": {"batch_size": [128, 512]}},
]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """`north` is twice as fast as `south`, which has no a100l. Batches of 512 do not fit."""
    project = Project(tmp_path_factory.mktemp("tables") / "runs")
    project.sweep([{"name": "a|b", "sweep": {"label": AWKWARD}, "repeats": 2}], name="awkward")
    project.trawl("run", "sweep.yaml")
    project.write("north.yaml", {"scheduler": "local", "gpus": GPUS})
    project.write("south.yaml", {"scheduler": "local", "gpus": {"rtx8000": GPUS["rtx8000"]}})
    clusters = ["north.yaml", {"site": "south.yaml", "params": {"best_workers": 5}}]
    project.sweep(STAGES, clusters=clusters, env={"SIZE": "1e-3"}, resources={"mem": "1G"})
    project.trawl("run", "sweep.yaml")
    yield project
    project.clean_up()


def values(project, *arguments):
    """Each row as a list, with rates rounded."""
    rows = project.json("export", *arguments)
    return [
        [round(value, 6) if isinstance(value, float) else value for value in row.values()] for row in rows
    ]


def test_chosen_columns_come_in_their_order_in_every_format(swept):
    choice = ["--columns", "samples_per_s, gpu", "--columns", "params.batch_size", "--where", "gpu=a100l"]
    assert values(swept, *choice) == [[800, "a100l", 128], [None, "a100l", 512]]
    assert list(read_csv(swept.trawl("export", *choice).stdout)[0]) == [
        "samples_per_s",
        "gpu",
        "params.batch_size",
    ]
    assert swept.trawl("export", *choice, "--format", "md").stdout.splitlines()[2] == "| 800 | a100l | 128 |"
    assert "800 & a100l & 128 \\\\" in swept.trawl("export", *choice, "--format", "latex").stdout


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        (["gpu=a100l,cpu", "cluster == north"], 6),
        (["state!=done"], 5),
        (["batch_size>=256"], 7),
        (["batch_size>256"], 5),
        (["batch_size<2.56e2"], 5),
        (["batch_size="], 4),
        (["env.SIZE=0.001"], 16),
        (["cause~out of MEMORY"], 5),
        (["wait_s<1h", "mode=noop", "step_s<25ms"], 2),
        (["mem>=1G"], 16),
        (["provenance.trawl_version~."], 16),
        (["speedup>1.5"], 3),
    ],
)
def test_conditions_pick_rows(swept, conditions, count):
    assert len(swept.json("export", *(f"--where={condition}" for condition in conditions))) == count


def test_a_mistyped_value_is_pointed_out(swept):
    result = swept.trawl("export", "--where", "gpu=a100", "--json")
    assert json.loads(result.stdout) == []
    assert "the closest is 'a100l'" in result.stderr


def test_sorting_by_rate_keeps_modes_apart_and_unknowns_last(swept):
    rows = values(
        swept, "--where", "cluster=north", "--sort", "-samples_per_s", "--columns", "mode,samples_per_s"
    )
    assert rows == [["train", rate] for rate in (800, 400, 200, 10, None, None, None)] + [
        ["noop", 1000],
        ["noop", 333.333333],
    ]
    rows = values(swept, "--where", "stage=gpus", "--sort=-batch_size,gpu", "--columns", "batch_size,gpu")
    assert rows == sorted(rows, key=lambda row: (-row[0], row[1]))


def test_a_pivot_has_speedups_over_each_clusters_baseline(swept):
    assert list(swept.json("export", "--pivot", "gpu,cluster")[0]) == [
        "mode",
        "gpu",
        *(
            f"{name} (cluster={cluster})"
            for cluster in ("north", "south")
            for name in ("samples_per_s", "speedup")
        ),
    ]
    assert values(swept, "--pivot", "gpu,cluster", "--sort", "-samples_per_s") == [
        ["train", "a100l", 800, 4, None, None],
        ["train", "rtx8000", 400, 2, 200, 2],
        ["train", "cpu", 10, 0.05, 5, 0.05],
        ["noop", "cpu", 1000, None, 500, None],
    ]


def test_a_baseline_may_be_any_trial_even_one_that_is_filtered_out(swept):
    arguments = ["--pivot", "gpu,cluster", "--columns", "speedup", "--where", "gpu=rtx8000"]
    assert values(swept, *arguments, "--baseline", "gpu=cpu") == [["train", "rtx8000", 40, 40]]
    assert values(swept, *arguments, "--baseline", "gpu=cpu", "--baseline", "cluster=south") == [
        ["train", "rtx8000", 80, 40]
    ]


def test_a_pivot_by_a_parameter_says_why_a_cell_has_no_rate(swept):
    arguments = ["--pivot", "batch_size,gpu", "--where", "stage=gpus", "--columns", "samples_per_s"]
    assert swept.trawl("export", *arguments, "--format", "md").stdout.splitlines()[2:] == [
        "| train | 128 | 800 | 10 | 400 |",
        "| train | 512 | oom | oom | oom |",
    ]
    assert values(swept, *arguments)[1] == ["train", 512, None, None, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--columns", "gpu,bach_size"], "in --columns; the closest is 'batch_size'"),
        (["export", "--sort", "-samples_per_sec"], "in --sort; the closest is 'samples_per_s'"),
        (["export", "--where", "clustr=north"], "in --where; the closest is 'cluster'"),
        (["export", "--pivot", "gpu,clusters"], "in --pivot; the closest is 'cluster'"),
        (["export", "--baseline", "gpu=rtx800"], "the closest is 'rtx8000'"),
        (["export", "--baseline", "batch_size=512"], "no trial that meets --baseline has a result"),
        (["export", "awkward", "--columns", "speedup"], "--baseline gpu=cpu"),
        (["export", "--where", "batch_size"], "is not a condition"),
        (["export", "--where", "batch_size>big"], "needs a number"),
        (["export", "--columns", ","], "needs a name"),
        (["export", "--table", "rank"], "the closest is 'ranks'"),
        (["export", "--table", "ranks", "--sort", "nod"], "the closest is 'node'"),
        (["export", "--table", "scaling", "--pivot", "gpu"], "for the table of trials"),
        (["best", "--by", "num_worker"], "in --by; the closest is 'num_workers'"),
        (["best", "--mode", "nop"], "the closest is 'noop'"),
    ],
)
def test_a_mistake_is_explained_and_leaves_the_file_alone(swept, arguments, message):
    kept = swept.write("kept.csv", "precious")
    output = ["-o", kept] if arguments[0] == "export" else []
    assert message in swept.trawl(*arguments, *output, status=2).stderr
    assert kept.read_text() == "precious"


def test_best_by_gives_the_best_for_each_value_within_one_mode(swept):
    def best(*arguments):
        return [(*row["by"].values(), round(row["samples_per_s"])) for row in swept.json("best", *arguments)]

    assert best("--by", "batch_size") == [(128, 800), (256, 200)]
    assert sorted(best("--by", "cluster,batch_size")) == [
        (128, "north", 800),
        (128, "south", 200),
        (256, "north", 200),
        (256, "south", 100),
    ]
    assert best("--by", "num_workers", "--mode", "noop") == [(4, 1000), (2, 333)]
    assert best("--by", "mode") == [("train", 800), ("noop", 1000)]
    assert swept.trawl("best", "--by", "batch_size").stdout.splitlines()[2].split()[:3] == [
        "128",
        "north",
        "a100l",
    ]
    assert [row["samples_per_s"] for row in swept.json("best", "--mode", "noop")] == approx([1000, 500])


@pytest.mark.parametrize(
    "arguments",
    [["--columns", "label,stage", "--sort", "label"], ["--pivot", "stage,label"], ["--pivot", "label,stage"]],
)
def test_users_text_stays_text(swept, trackers, arguments):
    assert_stays_text(swept, trackers, ["export", "awkward", *arguments], AWKWARD)


def test_the_tables_of_ranks_and_collectives(project, swept, trackers):
    """The figures are put into a journal, since no real run gives these names and times."""
    shutil.copytree(
        swept.store / "sweeps", project.store / "sweeps", ignore=shutil.ignore_patterns("trawl", "leases")
    )
    ranks = [
        {"rank": 0, "node": "n1", "step_s": 0.25},
        {"rank": 1, "node": "n2", "step_s": 0.5, "straggler": True},
    ]
    collectives = [{"rank": 0, "name": name, "calls": 3, "bytes": 2**40, "seconds": 1.5} for name in AWKWARD]
    for journal in project.store.glob("sweeps/*/clusters/local/journals/trawl-*.journal"):
        records = [json.loads(line[9:]) for line in journal.read_text().splitlines()]
        journal.write_text(
            "".join(journal_line(one | {"ranks": ranks, "collectives": collectives}) for one in records)
        )

    arguments = ["awkward", "--table", "ranks", "--where", "configuration=label=a|b", "--sort", "-step_s"]
    assert values(project, *arguments, "--columns", "stage,rank,node,step_s,straggler") == [
        *[["a|b", 1, "n2", 0.5, True]] * 2,
        *[["a|b", 0, "n1", 0.25, False]] * 2,
    ]
    table = read_csv(project.trawl("export", "awkward", "--table", "collectives").stdout)
    assert len(table) == 8 * 4 and table[1].items() >= {"name": "<script>", "bytes": str(2**40)}.items()
    assert list(table[0])[:7] == ["trial_id", "stage", "mode", "cluster", "gpu", "configuration", "rank"]
    for name in ("ranks", "collectives"):
        assert_stays_text(project, trackers, ["export", "awkward", "--table", name], AWKWARD)
    assert swept.json("export", "--table", "collectives") == []


def test_the_table_of_scaling(project, trackers):
    rows = [
        exported_row(
            "s",
            10 * i + nodes,
            rate,
            stage=stage,
            resources={"nodes": nodes},
            swept={"resources.nodes": nodes},
        )
        for i, stage in enumerate(AWKWARD)
        for nodes, rate in [(1, 100), (2, 180), (4, 200)]
    ]
    project.trawl("import", project.write("rows.json", rows))
    arguments = ["s", "--table", "scaling"]
    assert values(
        project, *arguments, "--where", "stage=a|b", "--columns", "nodes,speedup,efficiency,ci95_high"
    ) == [
        [1, 1, 1, 100.5],
        [2, 1.8, 0.9, 180.9],
        [4, 2, 0.5, 201],
    ]
    assert_stays_text(project, trackers, ["export", *arguments], AWKWARD)
    assert [row["devices"] for row in project.json("history")] == [1, 2, 4]


def test_all_reduce_is_ranked_only_where_there_is_nothing_else(project):
    links = [exported_row("s", x, 1000 * x, params={"x": x}, stage="links", mode="allreduce") for x in (1, 2)]
    project.trawl("import", project.write("rows.json", links))
    assert [row["trial_id"] for row in project.json("best", "s")] == ["s-a2"]
    project.trawl("import", project.write("rows.json", [exported_row("s", 3, 10)]))
    assert [row["trial_id"] for row in project.json("best", "s")] == ["s-a3"]
