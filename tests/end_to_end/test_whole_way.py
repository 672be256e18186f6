"""From a slow job script to a faster one, with nothing simulated."""

import json
import subprocess

import pytest
from simulated import answer

# Sleeping stands for a slow disk and a slow tracker, so that the figures hold on a busy machine.
PROGRAM = """\
import json, time, torch

class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 8 * 10_000
    def __getitem__(self, index):
        time.sleep(0.01)
        return torch.ones(4)

def log(loss):
    time.sleep(0.04)

if __name__ == "__main__":
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    ends = []
    for inputs in torch.utils.data.DataLoader(Pictures(), batch_size=8):
        loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        log(loss)
        ends.append(time.monotonic())
        if len(ends) == 100:
            break
    json.dump(8 * (len(ends) - 11) / (ends[-1] - ends[10]), open("rate", "w"))
"""
SCRIPT = "#!/bin/bash\n#SBATCH --cpus-per-task=2\npython train.py\n"
BRIEFLY = [
    "--set=measure={max_time: 1s}",
    "--set=remeasure=1",
    "--set=stages.data.sweep={num_workers: [4]}",
    "--set=stages.gpus.sweep={num_workers: [4]}",
    "--set=stages.tune.sweep={batch_scale: [2]}",
]


def test_a_slow_script_comes_back_faster_and_its_slow_line_is_named(project, pytorch):
    project.write("train.py", PROGRAM)
    project.write("job.sh", SCRIPT)
    project.environment["XDG_CACHE_HOME"] = str(project.scratch)
    said = project.trawl("run", "job.sh", "--cluster=local", *BRIEFLY).stdout
    assert "num_workers=4" in said and not (project.folder / "rate").exists()

    advice = project.json("advise", "-o", "faster.sh")
    gain = advice["request"]["gain"]
    assert gain["confirmed"] and gain["beyond_noise"] and gain["ratio"] > 2
    slowest = answer(advice, "slow_code")["figures"]["lines"][0]
    assert slowest["file"].endswith("train.py") and slowest["source"] in ("time.sleep(0.04)", "log(loss)")

    subprocess.run(["bash", "faster.sh"], cwd=project.folder, env=project.environment, check=True)
    rate = json.loads((project.folder / "rate").read_text())
    assert rate == pytest.approx(gain["samples_per_s"], rel=0.2)
    assert rate > 1.8 * gain["baseline_samples_per_s"]
