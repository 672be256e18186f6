"""`trawl plan` of a large sweep, and of a grid that is too large to expand."""

from scale_tools import Row, answer_of, cost_of, grid, medians, write_sweep

MOST_SECONDS, MOST_MEGABYTES = 1, 200


def measure(trawl, folder, stage, *options, status=0):
    write_sweep(folder, stage, params={"batch_size": 128, "precision": "bf16"})
    return medians(3, lambda: cost_of(trawl, "plan", "sweep.yaml", *options, folder=folder, status=status))[0]


def row(work, cost, times=1):
    return Row(
        work,
        f"**{cost.seconds:.2f} s, {cost.megabytes:.0f} MB**",
        "",
        f"{MOST_SECONDS * times} s, {MOST_MEGABYTES * times:,} MB",
        cost.seconds < MOST_SECONDS * times and cost.megabytes < MOST_MEGABYTES * times,
    )


def rows(trawl, folder, size):
    # The second is the most that a sweep may have.
    for times in (1, 10):
        trials = round(times * 100_000 * min(size, 1))
        stage = {"sweep": grid(trials // 1000, 10, 10, 10)}
        yield row(f"`plan` of {trials:,} trials", measure(trawl, folder, stage), times)
        assert answer_of(trawl, "plan", "sweep.yaml", folder=folder)["stages"][0]["trials"] == trials
        stage["exclude"] = [{"a": 1, "b": 1}]
        cost = measure(trawl, folder, stage, "--scripts=scripts")
        yield row("The same with `exclude` and `--scripts`, which expand it", cost, times)

    vast = {"sweep": grid(*[100] * 6)}
    yield row("A grid of 10¹² points, refused", measure(trawl, folder, vast, status=2))
    sampled = vast | {"search": "random", "trials": 1000}
    yield row(
        "1,000 of them at random, with `--scripts`", measure(trawl, folder, sampled, "--scripts=scripts")
    )
