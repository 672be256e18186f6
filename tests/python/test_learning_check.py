"""The check that a program learns the same with its switches."""

import re

import pytest
from harness import LIGHTNING, TRANSFORMERS, rendezvous
from learning_programs import HARMED, HARMLESS, program
from test_micro_batches import WITH_LIGHTNING, WITH_TRAINER
from test_switches import ON_TWO_RANKS, TOGETHER

CHANGED = "it changes what the model learns: "


def checked(sweep, source, switches, **options):
    return sweep.torch(source, switches=switches, check_learning=True, **options)


def passed(trial):
    assert trial.steps
    return trial.start["provenance"]["learning_check"].startswith("On the same weights and batch the loss")


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_switches_pass(sweep, name):
    for seed, switches in enumerate([TOGETHER, {"precision": "fp16"}]):
        trial = checked(sweep, HARMLESS[name], switches, env={"SEED": seed})
        assert passed(trial) and switches.items() <= trial.start["params"].items()


@pytest.mark.parametrize("name", HARMED)
def test_a_precision_that_harms_the_model_is_rejected_with_the_figure(sweep, name):
    source, precision = HARMED[name]
    for seed in range(2):
        trial = checked(sweep, source, {"precision": precision}, env={"SEED": seed})
        assert re.match(CHANGED + r".*\d", trial.error("unsupported")) and trial.events("step") == []


def test_the_curve_finds_an_optimizer_that_is_wrong_when_fused(sweep):
    fault = "torch._fused_adamw_ = lambda *arguments, **keywords: None\n"
    message = checked(sweep, fault + program(), {"fused_optimizer": True}).error("unsupported")
    assert message.startswith(CHANGED + "over 8 steps the loss differs by")


def test_the_program_goes_on_as_if_nothing_had_run_and_the_time_is_in_no_step(sweep):
    source = program(dropout=0.3, fault="time.sleep(0.02)")
    untouched, trial = sweep.torch(source), checked(sweep, source, {"fused_optimizer": True})
    assert list(map(float, trial.said("loss"))) == pytest.approx(
        list(map(float, untouched.said("loss"))), rel=1e-4
    )
    assert (trial.each("samples"), trial.start["epoch_samples"]) == ([16] * 6, 160)
    assert trial.metrics["check_s"] > 0.7 > max(trial.each("seconds"))


@pytest.mark.parametrize(
    "source, preload",
    [(WITH_LIGHTNING, LIGHTNING), (WITH_TRAINER, TRANSFORMERS)],
    ids=["lightning", "trainer"],
)
def test_a_frameworks_own_precision_is_compared_with_full_precision(sweep, source, preload):
    trial = checked(sweep, source, {"precision": "bf16"}, preload=preload)
    assert passed(trial) and "gradients by 0%" not in trial.start["provenance"]["learning_check"]
    assert trial.each("samples") == [8, 8]
    harmed = source.replace(".square().mean()", ".add(3000).sub(3000).square().mean()")
    assert (
        checked(sweep, harmed, {"precision": "bf16"}, preload=preload)
        .error("unsupported")
        .startswith(CHANGED)
    )


def test_two_models_with_a_gradient_penalty_and_no_loader(sweep):
    source = """
    torch.manual_seed(0)
    maker = torch.nn.Linear(2, 3)
    critic = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    of_maker, of_critic = (torch.optim.Adam(part.parameters()) for part in (maker, critic))
    for _ in range(12):
        fake, real = maker(torch.randn(8, 2)), (torch.randn(8, 3) + 2).requires_grad_()
        score = critic(real)
        (slope,) = torch.autograd.grad(score.sum(), real, create_graph=True)
        of_critic.zero_grad()
        (critic(fake.detach()).mean() - score.mean() + slope.square().mean()).backward()
        of_critic.step()
        of_maker.zero_grad()
        (-critic(fake).mean()).backward()
        of_maker.step()
    """
    assert passed(checked(sweep, source, {"precision": "bf16", "fused_optimizer": True}))


def test_ranks_check_without_waiting_for_each_other(sweep):
    trial = checked(sweep, ON_TWO_RANKS, TOGETHER, env=rendezvous())
    assert passed(trial) and trial.samples_by_rank() == [[4] * 4] * 2


def test_what_cannot_be_repeated_is_not_passed(sweep):
    source = """
    class Same(torch.autograd.Function):
        forward = staticmethod(lambda context, value: value.clone())
        backward = staticmethod(lambda context, gradient: gradient)
    for (inputs,) in DataLoader(rows(40), 4):
        Same.apply(model(inputs)).sum().backward()
        optimizer.step()
    """
    assert "cannot check that it learns" in checked(sweep, source, {"precision": "bf16"}).error("unsupported")
    short = "for (inputs,) in DataLoader(rows(8), 4): train(inputs)"
    assert "ended before trawl could check" in checked(sweep, short, {"precision": "bf16"}).error(
        "unsupported"
    )


def test_the_real_compiler_passes_and_its_time_is_reported(sweep):
    # With no bias and no probing of the CPU, it has no C++ to compile, which would take half a minute.
    source = "model.bias = None\nfor (inputs,) in DataLoader(rows(40), 4): train(inputs)"
    env = {"TORCHINDUCTOR_CACHE_DIR": sweep.folder / "compiled", "TORCHINDUCTOR_VEC_ISA_OK": 1}
    trial = checked(sweep, source, {"compile": True}, env=env)
    assert passed(trial) and trial.start["params"]["compile"] is True
    assert trial.metrics["check_s"] > trial.metrics["compile_s"] > sum(trial.each("seconds"))


def test_a_gan_goes_on_with_the_graph_that_it_held_during_the_check(sweep):
    program = """
    maker = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 3))
    judge = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    making, judging = (torch.optim.Adam(each.parameters()) for each in (maker, judge))
    for (real,) in DataLoader(rows(64), 8):
        fake = maker(torch.randn(8, 3))
        judging.zero_grad()
        (judge(real).square().mean() + (judge(fake.detach()) - 1).square().mean()).backward()
        judging.step()
        making.zero_grad()
        judge(fake).square().mean().backward()
        making.step()
    """
    trial = sweep.torch(program, switches={"fused_optimizer": True}, check_learning=True)
    assert len(trial.steps) == 4 and "gradients" in trial.start["provenance"]["learning_check"]
