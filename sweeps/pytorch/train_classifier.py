"""Trains any torchvision classifier on a folder of images, one subfolder for each class."""

import argparse
import tempfile
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms


def truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"'{text}' is neither true nor false")
    return text.lower() == "true"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="", help="the folder; without one, images are generated")
    parser.add_argument("--images", type=int, default=1024, help="how many to generate")
    parser.add_argument("--model", default="resnet18", help="a name from torchvision.models.list_models()")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=90)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--compile", type=truth, default=False, metavar="true|false")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    return parser.parse_args()


def generate_images(folder: Path, count: int, size: int) -> None:
    """Smooth patterns, since noise decodes at quite another speed than a photograph."""
    for index in range(count):
        coarse = torch.randint(256, (24, 32, 3), dtype=torch.uint8).numpy()
        path = folder / f"class{index % 4}" / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(coarse).resize((2 * size, 3 * size // 2)).save(path, quality=90)


def train(options: argparse.Namespace, folder: str) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    augment = transforms.Compose(
        [
            transforms.RandomResizedCrop(options.image_size),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    images = torchvision.datasets.ImageFolder(folder, augment)
    loader = DataLoader(
        images,
        batch_size=options.batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=options.workers,
        pin_memory=device.type == "cuda",
    )
    if len(loader) == 0:
        raise SystemExit(f"{folder} has {len(images)} images, fewer than one batch of {options.batch_size}")

    model = torchvision.models.get_model(options.model, num_classes=len(images.classes)).to(device)
    forward = torch.compile(model) if options.compile else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4)

    for epoch in range(options.epochs):
        total_loss = torch.zeros((), device=device)
        for pixels, labels in loader:
            pixels, labels = pixels.to(device, non_blocking=True), labels.to(device, non_blocking=True)
            with torch.autocast(device.type, torch.bfloat16, enabled=options.precision == "bf16"):
                output = forward(pixels)
                # GoogLeNet and Inception also return their auxiliary heads.
                loss = torch.nn.functional.cross_entropy(getattr(output, "logits", output), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total_loss += loss.detach()
        print(f"epoch {epoch}: loss {total_loss.item() / len(loader):.3f}")
        torch.save({"epoch": epoch, "model": model.state_dict()}, options.checkpoint)


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as generated:
        if not options.data:
            generate_images(Path(generated), options.images, options.image_size)
        train(options, options.data or generated)


if __name__ == "__main__":
    main()
