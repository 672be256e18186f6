"""Checks that trawl's loader gives the pixels of torchvision's PIL pipeline, for the same crops and flips."""

import argparse
import subprocess
import sys
from collections import defaultdict

import torch
import torchvision
from torchvision.transforms import RandomResizedCrop, functional

MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
# The largest difference of any pixel, and of any image on average, in levels of 255.
# Pillow rounds to bytes after each of its two passes, where trawl keeps floats.
FULL_SIZE_TOLERANCE = (1.01, 0.5)
# A crop of at least four times the output is first shrunk by the JPEG decoder, whose filter differs.
SHRUNK_TOLERANCE = (32.0, 2.0)


def trawl_levels(probe: str, path: str, size: int, crop: tuple[int, ...], flip: bool) -> torch.Tensor:
    top, left, height, width = crop
    numbers = [size, left, top, width, height, int(flip)]
    raw = subprocess.check_output([probe, "pixels", path, *map(str, numbers)])
    normalised = torch.frombuffer(bytearray(raw), dtype=torch.float32).view(3, size, size)
    return (normalised * DEVIATION + MEAN) * 255


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", help="the path of trawl-loader-probe")
    parser.add_argument("folder", help="JPEGs in a subfolder per class")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--crops", type=int, default=4, help="crops of each image")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    dataset = torchvision.datasets.ImageFolder(options.folder)
    differences = defaultdict(list)
    for path, _ in dataset.samples:
        image = dataset.loader(path)
        for number in range(options.crops):
            crop = RandomResizedCrop.get_params(image, scale=[0.08, 1], ratio=[3 / 4, 4 / 3])
            flip = number % 2 == 1
            expected = functional.resized_crop(image, *crop, [options.size, options.size])
            expected = functional.pil_to_tensor(functional.hflip(expected) if flip else expected)
            difference = (trawl_levels(options.probe, path, options.size, crop, flip) - expected).abs()
            shrunk = min(crop[2:]) >= 4 * options.size
            differences[shrunk].append((difference.max().item(), difference.mean().item()))

    passed = True
    for shrunk, rows in sorted(differences.items()):
        worst_pixel, worst_image = map(max, zip(*rows, strict=True))
        pixel_limit, image_limit = SHRUNK_TOLERANCE if shrunk else FULL_SIZE_TOLERANCE
        passed &= worst_pixel <= pixel_limit and worst_image <= image_limit
        print(
            f"{len(rows)} crops decoded {'shrunk' if shrunk else 'at full size'}: "
            f"worst pixel {worst_pixel:.2f} (limit {pixel_limit}), "
            f"worst image mean {worst_image:.2f} (limit {image_limit})"
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
