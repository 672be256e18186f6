"""A GPU that runs behind the host. Its time is simulated, so the figures are exact."""

import textwrap

import pytest
from harness import HERE, REPORTER


def on_gpu(sweep, loop, load_seconds=0.0, env=None, maker="cuda", **options):
    program = f"""
import fake_cuda
gpu = fake_cuda.install("{maker}")
def collate(items):
    gpu.host_time += {load_seconds}
    return torch.ones(len(items), 3)
loader = DataLoader(range(64 * 200), batch_size=64, collate_fn=collate)
try:
{textwrap.indent(textwrap.dedent(loop), "    ")}
finally:
    print("synchronisations", gpu.synchronisations)
"""
    return sweep.torch(program, env={"PYTHONPATH": f"{REPORTER}:{HERE}", **(env or {})}, **options)


LAUNCH_2_MS_RUN_16_MS = """
for inputs in loader:
    gpu.launch(0.002, 0.016)
    train(inputs)
"""


def rate(steps):
    return sum(step["samples"] for step in steps) / sum(step["seconds"] for step in steps)


def test_the_rate_is_the_devices_and_only_the_windows_ends_synchronise(sweep):
    trial = on_gpu(sweep, LAUNCH_2_MS_RUN_16_MS, stop=100)
    assert len(trial.steps) == 100
    assert rate(trial.steps[1:]) == pytest.approx(4000)
    assert trial.said("synchronisations") == ["2"]
    assert (trial.start["provenance"]["device"], trial.start["provenance"]["clock"]) == (
        "Card 1",
        "CUDA events",
    )


OLD_PYTORCH = """
import ctypes, types, uuid
torch.cuda.get_device_properties = lambda device: object()
def get(device, index):
    device.contents.value = 100 + index
    return 0
def get_uuid(raw, device):
    raw.raw = uuid.UUID(fake_cuda.UUIDS[device.value - 100]).bytes
    return 0
ctypes.CDLL = {"libcuda.so.1": types.SimpleNamespace(cuDeviceGet=get, cuDeviceGetUuid=get_uuid)}.get
"""


@pytest.mark.parametrize(
    "preamble, visible, uuid",
    [
        ("", "5,2", "GPU-ffc79498-8ff3-c2dc-3b0d-fafd804516ae"),
        (OLD_PYTORCH, "5,2", "GPU-ffc79498-8ff3-c2dc-3b0d-fafd804516ae"),
        ("", "MIG-first,MIG-second", "MIG-second"),
        ("torch.cuda.is_initialized = lambda: False", "5,2", None),
    ],
    ids=["properties", "driver", "slice", "CUDA not started"],
)
def test_the_start_names_the_card_that_holds_the_model(sweep, preamble, visible, uuid):
    trial = on_gpu(sweep, preamble + LAUNCH_2_MS_RUN_16_MS, env={"CUDA_VISIBLE_DEVICES": visible}, stop=2)
    assert (len(trial.steps), trial.start.get("gpu_uuid")) == (2, uuid)


def test_steps_still_on_the_device_are_reported_when_the_program_ends_by_itself(sweep):
    assert on_gpu(sweep, LAUNCH_2_MS_RUN_16_MS).each("seconds")[2:] == pytest.approx([0.016] * 198)


@pytest.mark.parametrize("load_seconds, step_seconds, wait", [(0.010, 0.016, 0), (0.030, 0.032, 0.016)])
def test_the_data_wait_is_the_time_that_the_device_stood_idle(sweep, load_seconds, step_seconds, wait):
    last = on_gpu(sweep, LAUNCH_2_MS_RUN_16_MS, load_seconds, stop=20).steps[-5:]
    assert [step["phases"]["data_wait"] for step in last] == pytest.approx([wait] * 5, abs=1e-8)
    assert rate(last) == pytest.approx(64 / step_seconds)


def test_phases_are_on_the_devices_clock_even_within_a_closure(sweep):
    loop = """
    import trawl
    class Update(torch.optim.Optimizer):
        def step(self, closure):
            closure()
            gpu.launch(0.001, 0.002)
    update = Update(model.parameters(), {})
    model.weight.register_hook(lambda gradient: gpu.launch(0.001, 0.010))
    def closure():
        with trawl.phase("encoder"):
            gpu.launch(0.001, 0.003)
        gpu.launch(0.001, 0.001)
        model(inputs).sum().backward()
    for inputs in loader:
        update.step(closure)
    """
    expected = {"data_wait": 0, "encoder": 0.003, "forward": 0.004, "backward": 0.010, "optimizer": 0.002}
    assert on_gpu(sweep, loop, stop=6, phases=True).steps[-1]["phases"] == pytest.approx(expected)


def test_a_step_that_is_replayed_from_a_cuda_graph_is_counted_by_its_batch(sweep):
    loop = """
    for _ in range(3):
        train(torch.ones(64, 3))
    gpu.capturing = True
    train(torch.ones(64, 3))
    gpu.capturing = False
    for inputs in loader:
        gpu.launch(0.0001, 0.016)
    """
    last = on_gpu(sweep, loop, stop=20).steps[-10:]
    assert rate(last) == pytest.approx(4000)
    assert not any("optimizer_step" in step for step in last)


def test_out_of_memory_is_reported_with_the_allocators_figures(sweep):
    loop = """
    train(next(iter(loader)))
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    """
    trial = on_gpu(sweep, loop)
    assert "2.00 GiB" in trial.error("oom")
    assert trial.metrics == {
        "gpu_memory": 2 << 30,
        "cuda.reserved_peak": 3 << 30,
        "cuda.allocated_peak": 2 << 30,
        "cuda.alloc_retries": 5,
        "cuda.ooms": 1,
    }


def test_an_intel_card_is_timed_on_the_device_too(sweep):
    trial = on_gpu(sweep, LAUNCH_2_MS_RUN_16_MS, maker="xpu", stop=50)
    assert rate(trial.steps[1:]) == pytest.approx(4000)
    assert (trial.start["provenance"]["clock"], trial.metrics["gpu_memory"]) == ("XPU events", 2 << 30)


def test_a_graph_that_was_warmed_up_on_a_side_stream_is_timed_where_it_is_replayed(sweep):
    loop = """
    batches = iter(loader)
    gpu.stream = "side"
    for _ in range(3):
        train(next(batches))
    gpu.stream, gpu.capturing = "capture", True
    train(torch.ones(64, 3))
    gpu.stream, gpu.capturing = "default", False
    for inputs in batches:
        gpu.launch(0.001, 0.016)
    """
    assert rate(on_gpu(sweep, loop, stop=30).steps[-10:]) == pytest.approx(4000)


def test_memory_leaves_out_autotuning_and_outlasts_the_programs_own_reset(sweep):
    loop = """
    import time
    gpu.allocate(30 << 30)
    for step, inputs in enumerate(loader):
        if step == 12:
            torch.cuda.reset_peak_memory_stats(1)
        gpu.allocate(5 << 30 if step == 6 else 4 << 30)
        time.sleep(1.1 if step in (4, 8) else 0)
        train(inputs)
    """
    assert on_gpu(sweep, loop, stop=20).metrics["gpu_memory"] == 5 << 30


def test_a_program_that_starts_cuda_and_trains_on_the_cpu_is_not_given_the_cards_name(sweep):
    provenance = on_gpu(sweep, "gpu.reserved = [0, 0]" + LAUNCH_2_MS_RUN_16_MS, stop=5).start["provenance"]
    assert (provenance["device"], provenance["clock"]) == ("cpu", "host")


def test_steps_are_seen_after_the_compiler_has_unwrapped_the_optimizer(sweep):
    program = """
    # As PyTorch 2.1 does in torch.compile.
    type(optimizer).step = type(optimizer).step.__wrapped__
    torch.compile(lambda x: x + 1, backend="eager")
    for (inputs,) in DataLoader(rows(16), 4):
        train(inputs)
    """
    assert sweep.torch(program).each("samples") == [4] * 4


@pytest.mark.parametrize(
    "message",
    [
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "cuFFT error: CUFFT_ALLOC_FAILED",
        "cusolver error: CUSOLVER_STATUS_ALLOC_FAILED",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "CUDA error: HIPBLAS_STATUS_ALLOC_FAILED",
    ],
)
def test_each_librarys_words_for_a_lack_of_memory_are_known(sweep, message):
    assert "ALLOC" in on_gpu(sweep, f"train(next(iter(loader)))\nraise RuntimeError({message!r})").error(
        "oom"
    )
