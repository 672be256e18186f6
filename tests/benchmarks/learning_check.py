"""Usage: learning_check.py [SEEDS]. How often the learning check rejects harmful and harmless switches."""

import sys

from reporter_harness import sweep_in_a_new_folder

# isort: split
from learning_programs import HARMED, HARMLESS

TOGETHER = {"precision": "bf16", "channels_last": True, "fused_optimizer": True}
CASES = [
    *((name, source, {"precision": precision}) for name, (source, precision) in HARMED.items()),
    *((name, source, TOGETHER) for name, source in HARMLESS.items()),
    ("dropout", HARMLESS["dropout"], {"channels_last": True}),
    ("dropout", HARMLESS["dropout"], {"precision": "fp16"}),
]


def main(seeds):
    print("| Program | Switches | Rejected | The first seed |\n|---|---|---|---|")
    with sweep_in_a_new_folder() as sweep:
        for name, source, switches in CASES:
            said = []
            for seed in range(seeds):
                trial = sweep.torch(source, switches=switches, check_learning=True, env={"SEED": seed})
                errors = trial.events("error")
                said.append(errors[0]["message"] if errors else trial.start["provenance"]["learning_check"])
                assert said[-1].startswith(("it changes", "On the same")), said[-1]
            rejected = sum(words.startswith("it changes") for words in said)
            print(f"| {name} | {switches} | {rejected} of {seeds} | {said[0]} |", flush=True)


main(int(sys.argv[1]) if sys.argv[1:] else 20)
