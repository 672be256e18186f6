"""Trading gradient accumulation for a larger batch."""

import pytest
from harness import LIGHTNING, TRANSFORMERS

WITH_LIGHTNING = """
import lightning.pytorch as lightning
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model
        torch.nn.init.ones_(model.weight), torch.nn.init.ones_(model.bias)
    def training_step(self, batch):
        return self.model(batch[0]).square().mean()
    def configure_optimizers(self):
        return optimizer
lightning.Trainer(
    max_epochs=2, accumulate_grad_batches=4, limit_train_batches=12, logger=False, enable_checkpointing=False,
    enable_progress_bar=False, enable_model_summary=False,
).fit(Module(), DataLoader(rows(64), batch_size=2))
print("weight", round(model.weight.sum().item(), 5))
"""

WITH_TRAINER = """
import transformers
class Module(torch.nn.Linear):
    def forward(self, inputs, labels):
        return {"loss": super().forward(inputs).square().mean()}
transformers.set_seed(0)
model = Module(3, 1)
options = transformers.TrainingArguments(
    "output", per_device_train_batch_size=2, gradient_accumulation_steps=4, num_train_epochs=2, use_cpu=True,
    disable_tqdm=True, save_strategy="no", learning_rate=0.1, optim="sgd",
)
transformers.Trainer(model, options, train_dataset=[{"inputs": row, "labels": 0} for (row,) in rows(24)]).train()
print("weight", round(model.weight.sum().item(), 5))
"""

FRAMEWORKS = pytest.mark.parametrize(
    "program, preload",
    [(WITH_LIGHTNING, LIGHTNING), (WITH_TRAINER, TRANSFORMERS)],
    ids=["lightning", "trainer"],
)


def sizes(trial):
    return trial.start["params"]["batch_size"], trial.start["params"]["gradient_accumulation"]


@FRAMEWORKS
def test_the_optimizers_batch_and_the_weights_stay_the_same(sweep, program, preload):
    untouched = sweep.torch(program, preload=preload)
    scaled = sweep.torch(program, preload=preload, knobs={"micro_batch_scale": 2})
    assert (sizes(untouched), sizes(scaled)) == ((2, 4), (4, 2))
    assert untouched.each("samples") == scaled.each("samples") == [8] * 6
    assert "micro_batch_scale" not in untouched.start["provenance"]["unsupported"]
    real = sweep.unmeasured(program, preload=preload, knobs={"micro_batch_scale": 4})
    assert untouched.said("weight") == scaled.said("weight") == real.said("weight") != []
    assert real.said("trawl:") == []


@FRAMEWORKS
def test_numbers_that_do_not_divide_are_unsupported(sweep, program, preload):
    trial = sweep.torch(program, preload=preload, knobs={"micro_batch_scale": 3})
    assert "is 4, which 3 does not divide" in trial.error("unsupported")


def test_it_multiplies_a_batch_size_that_is_set_too(sweep):
    trial = sweep.torch(WITH_TRAINER, preload=TRANSFORMERS, knobs={"micro_batch_scale": 0.5, "batch_size": 6})
    assert sizes(trial) == (3, 8)


def test_other_programs_say_that_they_cannot(sweep):
    program = "for (inputs,) in DataLoader(rows(16), 4): train(inputs)"
    start = sweep.torch(program).start
    assert "only Lightning and" in start["provenance"]["unsupported"]["micro_batch_scale"]
    assert "gradient_accumulation" not in start["params"]
    assert "only Lightning and" in sweep.torch(program, knobs={"micro_batch_scale": 2}).error("unsupported")
    assert "above 0" in sweep.torch(program, knobs={"micro_batch_scale": 0}).error("knob")
