"""A small program with two common faults. Sleeping stands for a slow disk and a slow tracker."""

import time

import torch


class Pictures(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 80_000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.01)
        return torch.ones(4)


def log(loss: torch.Tensor) -> None:
    time.sleep(0.04)


def main() -> None:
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
        if len(ends) == 200:
            break
    torch.save(model.state_dict(), "model.pt")
    print(f"{8 * (len(ends) - 11) / (ends[-1] - ends[10]):.0f} samples/s")


if __name__ == "__main__":
    main()
