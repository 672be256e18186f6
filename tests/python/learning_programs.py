"""Tiny programs for the learning check, which its tests and its benchmark share. $SEED seeds them."""

_TEMPLATE = """
from torch import nn
torch.manual_seed(int(os.environ.get("SEED", 0)))
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)
        self.drop, self.hidden, self.head = nn.Dropout({dropout}), nn.Linear(128, 32), nn.Linear(32, 4)
    def forward(self, images):
        features = self.drop(self.norm(self.conv(images)).relu()).flatten(1)
        hidden = self.hidden(features)
        {fault}
        return self.head(self.drop(hidden.relu()))
model = Net()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
images = torch.randn({distinct}, 3, 6, 6).repeat(160 // {distinct}, 1, 1, 1)
labels = images[:, :, 0, :].flatten(1)[:, :4].argmax(1)
for batch, target in DataLoader(TensorDataset(images, labels), batch_size=16, shuffle={distinct} > 16):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(batch), target)
    loss.backward()
    optimizer.step()
    print("loss", loss.item())
"""


def program(dropout=0.0, fault="", distinct=160):
    return _TEMPLATE.format(dropout=dropout, fault=fault, distinct=distinct)


HARMLESS = {
    "dropout": program(dropout=0.3),
    "batches that repeat": program(distinct=16),
    "noise in the model": program(dropout=0.3, fault="hidden = hidden + torch.randn_like(hidden)"),
}
# Each with the precision that harms it.
HARMED = {
    "overflow": (program(0.3, "hidden = hidden * 1e6 / 1e6"), "fp16"),
    "cancellation": (program(0.3, "hidden = hidden + 300 - 300"), "bf16"),
    # The loss is right, and only the gradients are rounded away.
    "spoilt gradients": (
        program(0.3, "hidden = hidden.detach() + (hidden - hidden.detach()) * 1e8 * 1e8 * 1e-8 * 1e-8"),
        "fp16",
    ),
}
