"""A sweep starts no run in the user's experiment tracker."""

import pytest

TRACKERS = """
import os, aim, wandb
from mlflow.tracking._tracking_service.utils import set_tracking_uri
wandb.init(mode="online")
set_tracking_uri("the user's server")
aim.Run(repo="the user's repository")
for name in ("WANDB_MODE", "MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "CLEARML_OFFLINE_MODE"):
    print(name, os.environ.get(name))
for name in ("COMET_START_ONLINE", "NEPTUNE_MODE"):
    print(name, os.environ.get(name))
"""


@pytest.fixture
def trackers(sweep):
    """Stand-ins that print how they were called."""
    sweep.write("wandb.py", "def init(mode=None): print('wandb', mode)")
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
        f"aim {scratch}/aim",
        "WANDB_MODE disabled",
        f"MLFLOW_TRACKING_URI file://{scratch}/mlruns",
        "MLFLOW_RUN_ID None",
        "CLEARML_OFFLINE_MODE 1",
        "COMET_START_ONLINE 0",
        "NEPTUNE_MODE debug",
    ]


def test_a_tracker_whose_variable_the_sweep_sets_is_left_alone(sweep, trackers):
    trial = sweep.python(TRACKERS, env=trackers, kept_env=["WANDB_MODE", "MLFLOW_TRACKING_URI"])
    assert trial.said("wandb") == trial.said("WANDB_MODE") == ["online"]
    assert trial.said("mlflow") == trial.said("MLFLOW_TRACKING_URI") == ["the user's server"]
    assert trial.said("NEPTUNE_MODE") == ["debug"]
