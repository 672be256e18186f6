"""Programs that make their own batches, and JAX programs."""

import pytest
from harness import python_with

PLAIN = """
before = model.weight.clone()
try:
    for _ in range(10):
        train(torch.ones(8, 3))
    print("finished training")
finally:
    print("changed", not torch.equal(before, model.weight))
"""


def test_the_size_comes_from_the_model_and_the_parameters_are_never_opened(sweep):
    trial = sweep.torch(PLAIN, params={"batch_size": 256})
    assert (trial.each("samples"), trial.start["params"]) == ([8] * 7, {"batch_size": 8})
    assert set(trial.unsupported_by_loader) == {
        *(
            "noop",
            "synthetic",
            "num_workers",
            "prefetch_factor",
            "pin_memory",
            "persistent_workers",
            "batch_size",
        )
    }
    spy = "import sys; sys.addaudithook(lambda event, on: event == 'open' and print('opened', on[0]))\n"
    assert not any("params.json" in path for path in sweep.torch(spy + PLAIN).said("opened"))


def test_samples_per_step_replaces_the_count(sweep):
    trial = sweep.torch(PLAIN, samples_per_step=5)
    assert (set(trial.each("samples")), trial.start["params"]) == ({5}, {"batch_size": 8})


def test_the_modes_that_need_a_loader_are_unsupported(sweep):
    noop, synthetic = (sweep.torch(PLAIN, mode=mode) for mode in ("noop", "synthetic"))
    assert "needs a loader" in noop.error("unsupported")
    assert "needs a loader" in synthetic.error("unsupported")
    assert (noop.said("changed"), noop.said("finished")) == (["False"], [])


def test_with_no_module_either_it_fails_with_the_remedy(sweep):
    program = """
    while True:
        (torch.ones(8, 3) @ model.weight.T).sum().backward()
        optimizer.step()
    """
    assert "samples_per_step" in sweep.torch(program).error("samples")


def test_a_language_model_that_slices_its_own_batches_and_accumulates(sweep):
    program = """
    language, text = torch.nn.Sequential(torch.nn.Embedding(9, 3), model), torch.randint(9, (1000,))
    def batch():
        return torch.stack([text[at : at + 12] for at in torch.randint(900, (4,))])
    for number in range(99):
        with torch.no_grad():
            for _ in range(40 * (number % 15 == 0)):
                language(batch())
        for _ in range(3):
            language(batch()).mean().backward()
        optimizer.step()
    """
    trial = sweep.torch(program, stop=40)
    assert (trial.each("samples"), trial.start["params"]["batch_size"]) == ([12] * 40, 4)
    assert trial.metrics == {"tokens_per_sample": 12, "padding_share": 0}


@pytest.mark.parametrize("acting", ["torch.no_grad()", "torch.enable_grad()"])
def test_an_agent_counts_what_it_learns_from_and_not_what_it_acts_on(sweep, acting):
    program = f"""
    class Agent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.actor, self.critic = torch.nn.Linear(3, 2), model
        def judge(self, observations):
            return self.actor(observations), self.critic(observations)
    agent = Agent()
    while True:
        with {acting}:
            for _ in range(30):
                agent.judge(torch.ones(2, 3))
        for minibatch in torch.ones(60, 3).chunk(4):
            sum(output.mean() for output in agent.judge(minibatch)).backward()
            optimizer.step()
    """
    assert sweep.torch(program, stop=30).each("samples") == [15] * 30


def test_an_episode_that_is_learnt_from_as_a_whole_counts_each_of_its_observations(sweep):
    program = """
    for length in [5, 9, 7] * 20:
        sum(model(torch.ones(1, 3)) for _ in range(length)).backward()
        optimizer.step()
    """
    assert sweep.torch(program).each("samples")[-6:] == [5, 9, 7] * 2


def test_a_batch_that_grows_long_after_the_start_is_noticed_within_moments(sweep):
    program = """
    for number in range(70):
        time.sleep(0.02)
        train(torch.ones(4 if number < 40 else 8, 3))
    """
    assert sweep.torch(program).each("samples")[-20:] == [8] * 20


def test_a_gans_fakes_are_not_samples(sweep):
    program = """
    generator = torch.nn.Linear(5, 3)
    second = torch.optim.SGD(generator.parameters(), lr=0.0)
    while True:
        fake = generator(torch.randn(4, 5))
        (model(torch.ones(4, 3)) - model(fake.detach())).mean().backward()
        optimizer.step()
        model(fake).mean().backward()
        second.step()
    """
    assert sweep.torch(program, stop=9).each("samples") == [4] * 9


@pytest.mark.parametrize("batch_first, shape", [(False, (35, 4)), (True, (4, 35))])
def test_a_recurrent_layer_shows_which_axis_is_time(sweep, batch_first, shape):
    program = f"""
    recurrent = torch.nn.Sequential(torch.nn.Embedding(9, 3), torch.nn.GRU(3, 3, batch_first={batch_first}))
    while True:
        model(recurrent(torch.randint(9, {shape}))[0]).mean().backward()
        optimizer.step()
    """
    trial = sweep.torch(program, stop=5)
    assert (trial.each("samples"), trial.metrics["tokens_per_sample"]) == ([4] * 5, 35)


def test_weights_updated_by_hand_are_counted_at_each_backward_pass(sweep):
    script = sweep.write(
        "by_hand.py",
        """
        import torch
        model = torch.nn.Linear(3, 1)
        while True:
            model.zero_grad()
            model(torch.ones(6, 3)).sum().backward()
            model.weight.data -= 0.1 * model.weight.grad
        """,
    )
    assert sweep.run([script], preload=["torch"], stop=5).each("samples") == [6] * 5


JAX = """
import time
import jax, jax.numpy as jnp, numpy, torch
def loader(count, size):
    return torch.utils.data.DataLoader(numpy.ones((count, 400), "float32"), size, collate_fn=numpy.stack)
def loss(weights, inputs):
    return jnp.tanh(inputs @ jnp.linalg.matrix_power(weights, 15)).mean()
@jax.jit
def update(weights, inputs):
    return weights - 0.01 * jax.grad(loss)(weights, inputs)
weights, training, validation = jnp.eye(400), loader(160, 8), loader(30, 6)
for epoch in range(100):
    for inputs in validation:
        inputs.mean()
    for inputs in training:
        weights = update(weights, inputs)
    began = time.perf_counter()
    if epoch == 0:
        weights.block_until_ready()
        print("behind", time.perf_counter() - began)
"""


def jax(sweep, **options):
    return sweep.run([python_with("jax"), sweep.write("train.py", JAX)], **options)


def test_jax_is_measured_by_the_loader_that_its_gradient_is_taken_on_and_cannot_run_ahead(sweep):
    trial = jax(sweep, stop=25)
    assert (trial.each("samples"), trial.each("epoch")) == ([8] * 25, [0] * 20 + [1] * 5)
    assert float(trial.said("behind")[0]) < sum(trial.each("seconds")[1:20]) / 3


@pytest.mark.parametrize("mode", ["noop", "synthetic"])
def test_jax_takes_the_knobs_and_the_modes(sweep, mode):
    assert jax(sweep, mode=mode, stop=12, knobs={"batch_size": 16}).each("samples") == [16] * 12
