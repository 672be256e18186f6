"""Precision, compilation, layout and fused optimizers, set from outside the program."""

import pytest
from harness import LIGHTNING, TRANSFORMERS, rendezvous
from test_micro_batches import WITH_LIGHTNING, WITH_TRAINER

NET = """
from torch import nn
torch.manual_seed(0)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(3, 4, 3), nn.Linear(16, 2)
    def forward(self, images):
        features = self.conv(images)
        print("inside", features.dtype, features.is_contiguous())
        return self.head(features.flatten(1))
model = Net()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
loader = DataLoader(TensorDataset(torch.randn(32, 3, 4, 4), torch.randint(2, (32,))), batch_size=4)
"""
LOOP = """
for images, labels in loader:
    output = model(images)
    nn.functional.cross_entropy(output, labels).backward()
    print("norm", float(nn.utils.clip_grad_norm_(model.parameters(), 10)))
    optimizer.step()
    optimizer.zero_grad()
    print("outside", output.dtype, optimizer.param_groups[0].get("fused"))
"""
PROGRAM = NET + LOOP
TOGETHER = {"precision": "bf16", "channels_last": True, "fused_optimizer": True}


def confirmed(trial, switches):
    return bool(trial.steps) and switches.items() <= trial.start["params"].items()


def test_switches_take_effect_from_the_first_step_and_are_confirmed(sweep):
    trial = sweep.torch(PROGRAM, switches=TOGETHER)
    assert confirmed(trial, TOGETHER) and trial.each("samples") == [4] * 8
    assert trial.said("inside") == ["torch.bfloat16 False"] * 8
    assert trial.said("outside") == ["torch.float32 True"] * 8


def test_fp32_and_false_leave_it_alone_and_the_trial_lists_what_would_not_apply(sweep):
    trial = sweep.torch(PROGRAM, switches={"precision": "fp32", "compile": False, "cudnn_benchmark": False})
    assert trial.said("inside") == ["torch.float32 True"] * 8 and "precision" not in trial.start["params"]
    assert set(trial.start["provenance"]["unsupported"]) == {
        "micro_batch_scale",
        "precision=tf32",
        "compile=reduce-overhead",
        "cudnn_benchmark",
    }


def edited(old, new):
    assert old in PROGRAM
    return PROGRAM.replace(old, new)


@pytest.mark.parametrize(
    "program, key, reason",
    [
        (PROGRAM, "precision=tf32", "does not train on a GPU"),
        (
            edited("nn.Conv2d(3, 4, 3), nn.Linear(16", "nn.Tanh(), nn.Linear(48"),
            "channels_last",
            "no convolutions",
        ),
        (edited("= Net()", "= Net().to(memory_format=torch.channels_last)"), "channels_last", "already on"),
        (edited("lr=0.01)", "lr=0.01, fused=True)"), "fused_optimizer", "already fused"),
        (edited("AdamW", "RMSprop"), "fused_optimizer", "no fused form of RMSprop"),
        (edited("= model(images)", "= torch.autocast('cpu')(model)(images)"), "precision=fp16", "already on"),
        (
            edited("    def forward", "    @torch.autocast('cpu')\n    def forward"),
            "precision=bf16",
            "already on",
        ),
        (edited("= Net()", "= torch.compile(Net(), backend='eager')"), "compile", "already uses"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_switch_that_does_not_apply_is_foreseen_and_refused_for_the_same_reason(
    sweep, program, key, reason
):
    foreseen = sweep.torch(program, stop=2).start["provenance"]["unsupported"][key]
    name, _, value = key.partition("=")
    refused = sweep.torch(program, switches={name: value or True}).error("unsupported")
    assert reason in foreseen and refused == f"cannot set {key}: {foreseen}"


def test_a_bad_value_fails_the_trial(sweep):
    assert "one of fp32, tf32, bf16, fp16" in sweep.torch(PROGRAM, switches={"precision": "int8"}).error(
        "knob"
    )


def test_a_model_that_fails_with_one_switch_keeps_the_others_in_a_real_run(sweep):
    program = edited("features.flatten(1)", "features.view(-1, 16)")
    assert "view size is not compatible" in sweep.torch(program, switches=TOGETHER).error("unsupported")
    run = sweep.unmeasured(program, switches=TOGETHER)
    (message,) = run.said("trawl:")
    assert message.startswith("cannot set channels_last: the model fails with it")
    assert run.said("inside")[1:] == ["torch.bfloat16 True"] * 8


def test_fp16_scales_the_loss_unseen_and_skips_steps_that_overflow(sweep):
    # Unscaled, gradients this small would be 0 in fp16. There are two backward passes to a step.
    small = edited(
        "labels).backward()", "labels).mul(1e-8).backward()\n    model(images).sum().mul(1e-9).backward()"
    )
    plain, half = (
        [float(norm) for norm in sweep.torch(small, switches={"precision": value}).said("norm")]
        for value in ("fp32", "fp16")
    )
    assert half == pytest.approx(plain, rel=0.2, abs=0)
    large = (
        edited("labels).backward()", "labels).mul(40).backward()")
        + "print('sum', model.head.weight.sum().item())"
    )
    trial = sweep.torch(large, switches={"precision": "fp16"})
    assert trial.said("norm")[0] in ("inf", "nan") and float(trial.said("norm")[-1]) < 1e3
    assert abs(float(trial.said("sum")[0])) < 10


def test_checkpoints_load_in_the_untouched_program_and_back(sweep):
    resume = """
if os.path.exists("state.pt"):
    for part, state in zip((model, optimizer), torch.load("state.pt")):
        part.load_state_dict(state)
    torch.load("whole.pt", weights_only=False)
"""
    save = """
import safetensors.torch
safetensors.torch.save_file(model.state_dict(), "model.safetensors")
torch.save([model.state_dict(), optimizer.state_dict()], "state.pt")
torch.save(model, "whole.pt")
print("layout", optimizer.state_dict()["state"][0]["exp_avg"].is_contiguous())
"""
    program = NET + resume + LOOP + save
    exact = {"channels_last": True, "fused_optimizer": True}
    runs = [sweep.unmeasured(program, switches=switches) for switches in (exact, {}, exact)]
    assert b"trawl." not in (sweep.project / "whole.pt").read_bytes()
    assert [run.said("outside")[-1].split()[1] for run in runs] == ["True", "None", "True"]
    assert [run.said("layout") for run in runs] == [["True"]] * 3
    (sweep.project / "state.pt").unlink()
    untouched = [sweep.unmeasured(program) for _ in runs]
    assert float(runs[-1].said("norm")[-1]) == pytest.approx(float(untouched[-1].said("norm")[-1]), rel=1e-3)


# The real compiler takes many seconds for each graph, so most tests give it a backend that only takes its time.
SLOW_BACKEND = """
def backend(graph, inputs):
    time.sleep(0.5)
    if "BROKEN" in os.environ:
        raise OSError("no C++ compiler")
    return graph.forward
real_compile = torch.compile
torch.compile = lambda function, mode: real_compile(function, backend=backend)
"""


def test_compiling_again_for_a_short_batch_is_in_no_step(sweep):
    program = SLOW_BACKEND + "for _ in range(2):\n  for (inputs,) in DataLoader(rows(14), 4): train(inputs)"
    trial = sweep.torch(program, switches={"compile": "default"})
    assert confirmed(trial, {"compile": "default"}) and trial.each("samples") == [4, 4, 4, 2] * 2
    assert trial.metrics["compile_s"] > 1 and sum(trial.each("seconds")[1:]) < 0.5
    broken = sweep.torch(program, switches={"compile": True}, env={"BROKEN": 1})
    assert "failed to compile (OSError: no C++ compiler)" in broken.error("unsupported")


@pytest.mark.parametrize(
    "program, preload, setting",
    [
        (
            WITH_LIGHTNING.replace("return self.m", "print('set', self.trainer.precision); return self.m"),
            LIGHTNING,
            "bf16-mixed",
        ),
        (WITH_TRAINER + "print('set', options.bf16)", TRANSFORMERS, "True"),
    ],
    ids=["lightning", "trainer"],
)
def test_frameworks_are_given_their_own_setting(sweep, program, preload, setting):
    switches = {"precision": "bf16", "fused_optimizer": True}
    trial = sweep.torch(program, preload=preload, switches=switches)
    assert confirmed(trial, switches) and trial.said("set")[0] == setting
    # On a CPU they have no fp16, so the reporter's own is used.
    trial = sweep.torch(program, preload=preload, switches={"precision": "fp16"})
    assert confirmed(trial, {"precision": "fp16"}) and trial.said("set")[0] != setting


def test_a_programs_own_autocast_still_compiles_into_one_graph(sweep):
    program = """
    class Cast(torch.nn.Sequential):
        def forward(self, inputs):
            with torch.autocast("cpu"):
                return self[0](inputs)
    model = Cast(model)
    model = torch.compile(model, backend="eager", fullgraph=True)
    for (inputs,) in DataLoader(rows(16), 4):
        train(inputs)
    """
    assert sweep.torch(program).each("samples") == [4] * 4
    assert confirmed(sweep.torch(program, switches={"fused_optimizer": True}), {"fused_optimizer": True})


def test_the_trainers_precision_goes_with_compiling(sweep):
    switches = {"precision": "bf16", "compile": True}
    program = SLOW_BACKEND.replace("0.5", "0") + WITH_TRAINER
    trial = sweep.torch(program, preload=TRANSFORMERS, switches=switches, check_learning=True)
    assert confirmed(trial, switches) and "gradients by 0%" not in trial.start["provenance"]["learning_check"]
    assert confirmed(sweep.torch(program, preload=TRANSFORMERS, switches=switches), switches)


ON_TWO_RANKS = f"""
def work(rank):
    torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
    exec({NET + "model = nn.parallel.DistributedDataParallel(model)" + LOOP!r}, dict(globals()))
torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
"""


def test_the_model_inside_ddp_is_switched_on_every_rank(sweep):
    trial = sweep.torch(ON_TWO_RANKS, switches=TOGETHER, env=rendezvous())
    assert confirmed(trial, TOGETHER) and trial.samples_by_rank() == [[4] * 8] * 2
    assert trial.output.count("torch.bfloat16") == 16


CARD = """
from unittest import mock
from trawl.switches import survey
torch.cuda.get_device_capability, torch.cuda.get_device_name = lambda _: ({generation}, 0), lambda _: "Card"
weight = mock.Mock(dtype=torch.float32, device=torch.device("cuda:0"), ndim=4, numel=lambda: 1)
survey.Survey.obstacle = lambda self, name, value, real=survey.Survey.obstacle: (
    self._to_precision(value, weight) if name == "precision"
    else self._to_benchmarking(weight.device) if name == "cudnn_benchmark" else real(self, name, value)
)
"""


def test_the_flags_of_a_simulated_card(sweep):
    flags = "print('flags', torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.benchmark)"
    switches = {"precision": "tf32", "cudnn_benchmark": True}
    trial = sweep.torch(CARD.format(generation=8) + PROGRAM + flags, switches=switches)
    assert confirmed(trial, switches) and trial.said("flags") == ["True True"]
    unsupported = sweep.torch(CARD.format(generation=7) + PROGRAM).start["provenance"]["unsupported"]
    assert (
        unsupported["precision=bf16"] == "this card (Card) has no bf16"
        and "precision=fp16" not in unsupported
    )
