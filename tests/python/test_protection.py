"""A sweep leaves the user's files as they were, and starts no run in their tracker."""

import os
import sys

import file_operations
import pytest
from harness import HERE, TORCH, snapshot

RESUMING = """
import shutil
from pathlib import Path
run = Path("runs/first")
run.mkdir(parents=True, exist_ok=True)
first_epoch = torch.load(run / "last.pt")["epoch"] + 1 if (run / "last.pt").exists() else 0
print("resuming", first_epoch)
def save(epoch):
    torch.save({"epoch": epoch, "model": model.state_dict()}, run / "draft.pt")
    os.replace(run / "draft.pt", run / "last.pt")
    shutil.copyfile(run / "last.pt", run / "best.pt")
    assert torch.load(run / "best.pt", mmap=True)["epoch"] == epoch
try:
    for epoch in range(first_epoch, first_epoch + 3):
        for (inputs,) in DataLoader(rows(8), batch_size=4):
            train(inputs)
        save(epoch)
finally:
    save(epoch)
    torch.save(model.state_dict(), "final.pt")
"""


def test_checkpoints_are_byte_for_byte_the_same_and_no_trial_resumes_from_another(sweep):
    sweep.torch(RESUMING, env={"TRAWL_PROTOCOL": None})
    before = snapshot(sweep.project)
    assert sweep.project / "runs/first/best.pt" in before
    for mode in ("train", "noop", "synthetic", "train"):
        trial = sweep.run([sweep.project / "train.py"], preload=TORCH, mode=mode, stop=5)
        assert (len(trial.steps), trial.said("resuming")) == (5, ["3"])
        assert snapshot(sweep.project) == before


def test_protection_can_be_turned_off(sweep):
    sweep.torch(RESUMING, stop=5, protect=False)
    assert (sweep.project / "runs/first/best.pt").exists()


def test_random_file_operations_behave_as_on_a_real_disk_and_change_nothing(sweep):
    for seed in range(25):
        file_operations.populate(sweep.project / str(seed))
    command = [sys.executable, HERE / "file_operations.py", "40"]
    before = snapshot(sweep.project)
    protected = sweep.run(command)
    assert snapshot(sweep.project) == before
    real = sweep.run(command, protect=False)
    assert snapshot(sweep.project) != before
    assert (protected.status, real.status) == (0, 0), protected.output[-2000:]
    for ours, theirs in zip(protected.output.splitlines(), real.output.splitlines(), strict=True):
        assert ours == theirs


def test_no_write_escapes_through_a_link(sweep):
    sweep.write("elsewhere/model", "the user's")
    (sweep.project / "checkpoints").symlink_to(sweep.project / "elsewhere")
    (sweep.project / "latest").symlink_to("checkpoints/model")
    program = """
    import os
    from pathlib import Path
    os.symlink("elsewhere", "mine")
    os.link("elsewhere/model", "hard")
    for name in ("mine/model", "latest", "checkpoints/model", "hard"):
        Path(name).write_text(name)
        print("holds", Path(name).read_text())
    os.chmod("train.py", 0)
    print("links", os.path.islink("checkpoints"), os.path.realpath("latest") == os.path.abspath("elsewhere/model"))
    """
    script = sweep.write("train.py", program)
    before = snapshot(sweep.project)
    trial = sweep.run([sys.executable, script])
    assert trial.said("holds") == ["mine/model", "latest", "checkpoints/model", "hard"], trial.output
    assert trial.said("links") == ["True True"]
    assert snapshot(sweep.project) == before


def test_a_program_may_work_in_a_folder_that_it_made_and_its_children_see_its_files(sweep):
    sweep.write("data", "the user's")
    program = """
    import os, subprocess, sys
    os.makedirs("outputs/today")
    os.chdir("outputs/today")
    open("log", "w").write(open("../../data").read())
    subprocess.run([sys.executable, "-c", "print('child', open('log').read())"])
    """
    assert sweep.python(program).said("child") == ["the user's"]
    assert not (sweep.project / "outputs").exists()


def test_the_trials_folder_caches_and_what_the_sweep_lists_are_really_written(sweep):
    program = """
    import os, subprocess, tempfile
    for folder in (os.environ["TRAWL_TRIAL_DIR"], os.environ["XDG_CACHE_HOME"], "features", "features2"):
        os.makedirs(folder, exist_ok=True)
        open(folder + "/kept", "w").close()
    with tempfile.NamedTemporaryFile("w") as file, tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cp", file.name, folder], check=True)
    """
    trial = sweep.python(program, writable=[str(sweep.project / "features")])
    assert trial.status == 0, trial.output
    kept = {path.parent.name for path in sweep.folder.rglob("kept") if "scratch" not in path.parts}
    assert kept == {"own", "cache", "features"}


def test_a_cache_variable_that_holds_the_project_does_not_expose_it(sweep):
    trial = sweep.python("open('model', 'w').close()", env={"HF_HOME": sweep.folder})
    assert trial.status == 0 and not (sweep.project / "model").exists()


def test_a_huge_file_opened_for_update_is_refused_with_the_remedy(sweep):
    os.truncate(sweep.write("data", ""), 2 << 30)
    trial = sweep.python("open('data', 'rb').close(); open('data', 'r+b')")
    assert trial.status == 1 and "workload.reporter.writable" in trial.output


def test_libraries_that_write_from_native_code_are_diverted(sweep):
    for name in ("model.safetensors", "scripted.pt", "array.npy", "study.db"):
        sweep.write(name, "")
    program = """
    import sqlite3, numpy, safetensors.torch
    safetensors.torch.save_file({"one": torch.ones(1)}, "model.safetensors")
    torch.jit.trace(model, torch.ones(3)).save("scripted.pt")
    numpy.save("array.npy", numpy.ones(2))
    with sqlite3.connect("study.db") as study:
        study.execute("create table trials as select 3")
    print("read", safetensors.torch.load_file("model.safetensors")["one"].item(), numpy.load("array.npy").sum(),
          torch.jit.load("scripted.pt").weight.numel(), sqlite3.connect("study.db").execute("select * from trials").fetchall())
    """
    trial = sweep.torch(program)
    assert trial.said("read") == ["1.0 2.0 3 [(3,)]"], trial.output
    assert [path.name for path in sweep.project.iterdir() if path.stat().st_size] == ["train.py"]


TRACKERS = """
import os, aim, comet_ml, neptune, wandb
from mlflow.tracking._tracking_service.utils import set_tracking_uri
wandb.init(mode="online")
set_tracking_uri("the user's server")
comet_ml.start(online=True)
neptune.Run(mode="async")
aim.Run(repo="the user's repository")
for name in ("WANDB_MODE", "MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "CLEARML_OFFLINE_MODE"):
    print(name, os.environ.get(name))
"""


@pytest.fixture
def trackers(sweep):
    """Stand-ins that print how they were called."""
    sweep.write("wandb.py", "def init(mode=None): print('wandb', mode)")
    sweep.write("comet_ml.py", "def start(online=None): print('comet', online)")
    sweep.write("neptune.py", "class Run:\n def __init__(self, mode=None): print('neptune', mode)")
    sweep.write("aim.py", "class Run:\n def __init__(self, repo=None): print('aim', repo)")
    sweep.write(
        "mlflow/tracking/_tracking_service/utils.py", "def set_tracking_uri(uri): print('mlflow', uri)"
    )
    return {"MLFLOW_TRACKING_URI": "the user's server", "MLFLOW_RUN_ID": "7", "WANDB_MODE": "online"}


def test_trackers_are_turned_off_even_where_the_code_turns_them_on(sweep, trackers):
    trial = sweep.python(TRACKERS, env=trackers)
    scratch = trial.folder / "scratch"
    assert trial.output.splitlines() == [
        "wandb disabled",
        f"mlflow file://{scratch}/mlruns",
        "comet False",
        "neptune debug",
        f"aim {scratch}/aim",
        "WANDB_MODE disabled",
        f"MLFLOW_TRACKING_URI file://{scratch}/mlruns",
        "MLFLOW_RUN_ID None",
        "CLEARML_OFFLINE_MODE 1",
    ]


def test_a_tracker_whose_variable_the_sweep_sets_is_left_alone(sweep, trackers):
    trial = sweep.python(TRACKERS, env=trackers, kept_env=["WANDB_MODE", "MLFLOW_TRACKING_URI"])
    assert trial.said("wandb") == trial.said("WANDB_MODE") == ["online"]
    assert trial.said("mlflow") == trial.said("MLFLOW_TRACKING_URI") == ["the user's server"]
    assert trial.said("neptune") == ["debug"]
