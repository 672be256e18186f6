"""Lightning and Hugging Face's Trainer."""

import pytest
from harness import LIGHTNING, PRELUDE, TORCH, TRANSFORMERS, rendezvous

LIGHTNING_PROGRAM = """
import {package} as lightning
from {package}.callbacks import LearningRateMonitor, ModelCheckpoint
from {package}.loggers import CSVLogger, Logger

class Remote(Logger):
    name = version = "remote"
    def log_hyperparams(self, *_): print("uploaded parameters")
    def log_metrics(self, *_, **__): print("uploaded metrics")

class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model
    def training_step(self, batch):
        print("training", len(batch[0]))
        return self.model(batch[0]).sum()
    def validation_step(self, batch):
        print("validating", len(batch[0]))
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)

trainer = lightning.Trainer(
    min_epochs=50, max_epochs=100, enable_progress_bar=False, enable_model_summary=False, log_every_n_steps=1,
    logger=[CSVLogger("logs"), Remote()], {options}
    callbacks=[ModelCheckpoint("checkpoints", save_last=True, every_n_train_steps=2), LearningRateMonitor()],
)
trainer.fit(Module(), DataLoader(rows(16), batch_size=4), DataLoader(rows(9), batch_size=3, shuffle=True))
print("finished training")
"""


def lightning(sweep, package="lightning.pytorch", options="", **trial):
    program = LIGHTNING_PROGRAM.format(package=package, options=options)
    return sweep.torch(program, preload=LIGHTNING, **trial)


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_lightning_stops_despite_min_epochs_and_uploads_nothing(sweep, package):
    trial = lightning(sweep, package, stop=10, knobs={"batch_scale": 0.5})
    # The sanity check comes first, and the whole of a longer epoch is trained.
    assert trial.said("validating")[:2] == ["3", "3"]
    assert trial.each("samples") == [2] * 10
    assert trial.each("epoch") == [0] * 8 + [1] * 2
    assert trial.said("finished") == trial.said("uploaded") == []
    assert list((trial.folder / "scratch").rglob("last.ckpt"))


def test_lightning_in_noop_runs_the_model_once_in_the_first_trial_only(sweep):
    for forward_passes in (["4"], []):
        trial = lightning(sweep, mode="noop", stop=9)
        assert (trial.each("samples"), trial.said("training")) == ([4] * 9, forward_passes)
        assert not list((trial.folder / "scratch").rglob("*.ckpt"))


def test_lightning_accumulates_on_a_replayed_batch_with_phases(sweep):
    trial = lightning(sweep, options="accumulate_grad_batches=2,", mode="synthetic", stop=5, phases=True)
    assert trial.each("samples") == [8] * 5
    for step in trial.steps:
        assert set(step["phases"]) == {"data_wait", "forward", "backward", "optimizer"}
        assert sum(step["phases"].values()) <= step["seconds"]


def test_lightning_runs_in_a_job_that_asked_for_several_tasks(sweep):
    job = {"SLURM_NTASKS": 4, "SLURM_JOB_ID": 7, "SLURM_JOB_NAME": "sweep", "SLURM_PROCID": 0}
    assert "--ntasks-per-node" in lightning(sweep, stop=2, env=job, attach=False).output
    assert len(lightning(sweep, stop=2, env=job).steps) == 2


def test_lightning_starts_its_own_ranks_and_the_script_ends_with_them(sweep):
    options = "devices=2, strategy='ddp_fork',"
    trial = lightning(sweep, options=options, stop=10, knobs={"batch_scale": 0.5}, env=rendezvous())
    assert trial.samples_by_rank() == [[2] * 10] * 2
    assert trial.each("epoch") == [0] * 4 + [1] * 4 + [2] * 2
    assert trial.said("finished") == []
    assert [path.name for path in sweep.project.iterdir()] == ["train.py"]


def test_lightning_joins_the_ranks_that_were_started_for_it_whatever_size_it_asks_for(sweep):
    sweep.write(
        "fit.py", PRELUDE + LIGHTNING_PROGRAM.format(package="lightning.pytorch", options="devices=1,")
    )
    program = """
    import runpy
    def work(rank):
        os.environ.update(RANK=str(rank), GROUP_RANK=str(rank))
        runpy.run_path("fit.py")
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
    """
    place = {"RANK": 0, "GROUP_RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 1}
    helper_of_mpiexec = {"SLURM_NTASKS": 1, "SLURM_PROCID": 0, "SLURM_STEP_ID": 0, "SLURM_JOB_NAME": "sweep"}
    trial = sweep.torch(program, preload=LIGHTNING, stop=5, env=rendezvous() | place | helper_of_mpiexec)
    assert (trial.samples_by_rank(), trial.each("epoch")) == ([[4] * 5] * 2, [0, 0, 1, 1, 2])
    assert trial.start["provenance"]["ranks_joined"] == 2


TUNED = """
import lightning.pytorch as lightning
from lightning.pytorch.tuner import Tuner

class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model, self.batch_size, self.lr = model, 2, 0.001
    def train_dataloader(self):
        return DataLoader(rows(6400), batch_size=self.batch_size)
    def training_step(self, batch):
        if len(batch[0]) > 16:
            raise RuntimeError("CUDA out of memory.")
        return self.model(batch[0]).square().mean()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.lr)

module, trainer = Module(), lightning.Trainer(max_epochs=9, enable_progress_bar=False, logger=False)
Tuner(trainer).scale_batch_size(module, margin=0.0)
Tuner(trainer).lr_find(module, num_training=30, max_lr=1e-5, update_attr=False)
print("tuned", module.batch_size)
trainer.fit(module)
"""


def test_the_steps_of_lightnings_tuner_are_never_reported(sweep):
    trial = sweep.torch(TUNED, preload=LIGHTNING, stop=6)
    assert (trial.said("tuned"), trial.each("samples"), trial.events("restart")) == (["16"], [16] * 6, [])
    assert (trial.start["params"]["batch_size"], trial.start["epoch_samples"]) == (16, 6400)


TRAINER_PROGRAM = """
import transformers
from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

class Remote(transformers.TrainerCallback):
    def on_train_begin(self, *_, **__): print("uploaded parameters")
INTEGRATION_TO_CALLBACK["remote"] = Remote

class Module(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model
    def forward(self, inputs, labels):
        # In one write, so that two ranks cannot mix their lines.
        os.write(1, f"{'training' if self.training else 'validating'} {len(inputs)}\\n".encode())
        return {"loss": self.model(inputs).sum()}

data = [{"inputs": torch.ones(3), "labels": 0}] * 24
options = transformers.TrainingArguments(
    "output", per_device_train_batch_size=2, gradient_accumulation_steps=2, num_train_epochs=3, save_steps=2,
    save_total_limit=1, eval_strategy="epoch", disable_tqdm=True, use_cpu=True, report_to="remote",
    push_to_hub="TRAWL_PROTOCOL" in os.environ,
)
trainer = transformers.Trainer(Module(), options, train_dataset=data, eval_dataset=data[:8])
trainer.train(resume_from_checkpoint=os.path.exists("resume") or None)
trainer.save_model()
"""


def test_the_trainer_is_measured_in_whole_cycles_and_uploads_nothing(sweep):
    unprotected = sweep.torch(TRAINER_PROGRAM, preload=TRANSFORMERS, env={"TRAWL_PROTOCOL": None})
    assert unprotected.said("uploaded") == ["parameters"], unprotected.output

    trial = sweep.run([sweep.project / "train.py"], preload=TRANSFORMERS, knobs={"batch_scale": 2})
    # Although Accelerate fetches one batch ahead.
    assert trial.each("samples") == [8, 8, 8] * 3
    assert trial.each("epoch") == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert set(trial.said("training")) == {"4"} and trial.said("uploaded") == []

    sweep.write("resume", "")
    resumed = sweep.run([sweep.project / "train.py"], preload=TRANSFORMERS)
    assert "may have resumed a run that had finished" in resumed.error("no_steps")


def test_the_trainer_resumes_in_mid_epoch_with_the_knobs_and_the_whole_epochs_length(sweep):
    interrupted = TRAINER_PROGRAM.replace("num_train_epochs=3", "max_steps=int(os.environ['STEPS'])")
    sweep.torch(interrupted, preload=TRANSFORMERS, env={"TRAWL_PROTOCOL": None, "STEPS": 1})
    sweep.write("resume", "")
    trial = sweep.torch(
        interrupted, preload=TRANSFORMERS, env={"STEPS": 99}, stop=7, knobs={"batch_scale": 2}
    )
    assert (trial.each("samples"), trial.each("epoch")) == ([8] * 7, [0, 0, 1, 1, 1, 2, 2])
    assert {event.get("epoch_samples") for event in trial.events("start")} == {None, 24}


@pytest.mark.parametrize("mode", ["noop", "synthetic"])
def test_the_trainer_runs_the_other_modes(sweep, mode):
    trial = sweep.torch(TRAINER_PROGRAM, preload=TRANSFORMERS, mode=mode, stop=8, knobs={"num_workers": 1})
    assert (len(trial.steps), trial.start["mode"], trial.start["params"]["num_workers"]) == (8, mode, 1)


ON_TWO_RANKS = """
import transformers
class Module(torch.nn.Linear):
    def forward(self, inputs, labels):
        print("training", len(inputs))
        return {"loss": super().forward(inputs).sum()}
class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(examples)
examples = [{"inputs": torch.ones(3), "labels": 0}] * 400

def work(rank):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    options = transformers.TrainingArguments(
        "output", per_device_train_batch_size=2, max_steps=50, disable_tqdm=True, use_cpu=True, ddp_backend="gloo"
    )
    data = Stream() if "STREAM" in os.environ else examples
    transformers.Trainer(Module(3, 1), options, train_dataset=data).train()
torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
"""


def trainer_on_two_ranks(sweep, env=None, **trial):
    return sweep.torch(ON_TWO_RANKS, preload=TRANSFORMERS, env=rendezvous() | (env or {}), stop=6, **trial)


def test_the_trainer_takes_knobs_on_every_rank(sweep):
    trial = trainer_on_two_ranks(sweep, knobs={"batch_scale": 2})
    assert trial.samples_by_rank() == [[4] * 6] * 2
    assert set(trial.said("training")) == {"4"}


def test_a_stream_that_rank_0_reads_for_all_is_counted_once(sweep):
    trial = trainer_on_two_ranks(sweep, {"STREAM": 1}, knobs={"batch_size": 3})
    assert trial.samples_by_rank() == [[12, 6, 6, 6, 6, 6], [0] * 6]
    assert set(trial.said("training")) == {"3"}


def test_a_web_loader_is_measured_through_the_data_loader_inside(sweep):
    program = """
    import webdataset
    for (inputs,) in webdataset.WebLoader(rows(40), batch_size=4):
        train(inputs)
    """
    assert sweep.torch(program, preload=TORCH, stop=3, knobs={"batch_size": 5}).each("samples") == [5] * 3
