"""Event files, as TensorBoard's own reader sees them."""

import pytest
from publishing import HOSTILE, gpu_memory_series, publish

pytest_plugins = ["publishing"]


def test_tensorboard_reads_one_run_for_each_trial_however_often_it_is_published(user, client):
    board = user.folder / "board"
    user.take("midway")
    assert "1 trial yet to end" in user.trawl("publish", "--tensorboard", board).stdout
    user.take("finished")
    assert publish(user, "--tensorboard", board) == (1, 2, 4)
    files = {file: file.stat().st_mtime_ns for file in board.rglob("*")}
    assert publish(user, "--tensorboard", board) == (0, 0, 7)
    assert files == {file: file.stat().st_mtime_ns for file in board.rglob("*")}

    runs, rows = client("read_with_tensorboard", str(board)), user.rows()
    assert len(runs) == len(rows) == len(list(board.rglob("*tfevents*")))
    for row in rows:
        run = runs[f"resnet/{row['stage']}/lab/{row['gpu']}/{row['trial_id']}"]
        rate = [pytest.approx(row["samples_per_s"])] if row["state"] == "done" else None
        assert run["scalars"].get("throughput/samples_per_s") == rate
        assert (run["succeeded"], run["ended"]) == (row["state"] == "done", row["ended"])
        fields = {name: row[name] for name in ["sweep", "stage", "cluster", "gpu", "baseline"]}
        assert run["hparams"].items() >= (fields | row["params"]).items()
        assert run["scalars"].get("cuda/memory_gpu0", []) == gpu_memory_series(user, row["trial_id"])
        if (row["stage"], row["gpu"]) == ("gpus", "a100"):
            assert run["scalars"]["cuda/gpu_memory"] == [20 << 30]
            assert run["scalars"]["utilization/gpu0"][-1] == pytest.approx(0.9)


def test_hostile_names_stay_text_and_inside_the_folder(user, client):
    user.take("hostile")
    board = user.folder / "a/b/c/d/board"
    user.trawl("publish", "--tensorboard", board)
    (file,) = user.folder.parent.rglob("*tfevents*")
    assert len(file.relative_to(board).parts) == 6
    (run,) = client("read_with_tensorboard", str(board)).values()
    assert [run["hparams"][name] for name in ["sweep", "stage", "params.gpu", "gpu"]] == [
        *[HOSTILE] * 3,
        "cpu",
    ]
    assert run["scalars"]["trial/a|b"] == [1]
