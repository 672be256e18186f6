"""Trains one model on the same JPEG files through any of five loaders."""

import argparse
import io
import random
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate, get_worker_info
from torchvision import transforms

Files = list[tuple[str, int]]
Sample = tuple[torch.Tensor, int]
SHARDS = 16


class Decoder:
    """Every loader does this same work for each image."""

    def __init__(self, size: int) -> None:
        self.augment = transforms.Compose(
            [transforms.RandomResizedCrop(size), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        )

    def from_bytes(self, jpeg: bytes) -> Any:
        return self.augment(Image.open(io.BytesIO(jpeg)).convert("RGB"))

    def from_file(self, file: tuple[str, int]) -> Sample:
        return self.from_bytes(Path(file[0]).read_bytes()), file[1]

    def from_files(self, files: Files) -> Any:
        return default_collate([self.from_file(file) for file in files])

    def from_tar(self, members: dict[str, Any]) -> Sample:
        return self.from_bytes(members["jpg"]), int(members["cls"])

    def from_rows(self, rows: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return {"pixels": [self.from_bytes(jpeg) for jpeg in rows["jpeg"]], "label": rows["label"]}


class IndexedFiles(Dataset[Sample]):
    def __init__(self, files: Files, decoder: Decoder) -> None:
        self.files, self.decoder = files, decoder

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Sample:
        return self.decoder.from_file(self.files[index])


class StreamedFiles(IterableDataset[Sample]):
    def __init__(self, files: Files, decoder: Decoder) -> None:
        self.files, self.decoder = files, decoder

    def __iter__(self) -> Iterator[Sample]:
        worker = get_worker_info()
        share = self.files[worker.id :: worker.num_workers] if worker else self.files
        return map(self.decoder.from_file, random.sample(share, len(share)))


def map_style(files: Files, decoder: Decoder, options: argparse.Namespace, work: Path) -> Any:
    images = IndexedFiles(files, decoder)
    return DataLoader(images, options.batch_size, shuffle=True, num_workers=options.workers)


def iterable(files: Files, decoder: Decoder, options: argparse.Namespace, work: Path) -> Any:
    return DataLoader(StreamedFiles(files, decoder), options.batch_size, num_workers=options.workers)


def torchdata_nodes(files: Files, decoder: Decoder, options: argparse.Namespace, work: Path) -> Any:
    """Threads in place of processes: Pillow decodes without the interpreter's lock."""
    from torchdata import nodes

    order = nodes.SamplerWrapper(torch.utils.data.RandomSampler(files))
    groups = nodes.Batcher(nodes.Mapper(order, files.__getitem__), options.batch_size, drop_last=False)
    return nodes.Loader(nodes.ParallelMapper(groups, decoder.from_files, options.workers, method="thread"))


def web_dataset(files: Files, decoder: Decoder, options: argparse.Namespace, work: Path) -> Any:
    import webdataset

    shards = [str(work / f"{number}.tar") for number in range(min(SHARDS, len(files)))]
    for number, shard in enumerate(shards):
        with tarfile.open(shard, "w") as archive:
            for key, (path, label) in enumerate(files[number :: len(shards)]):
                for suffix, content in (("jpg", Path(path).read_bytes()), ("cls", str(label).encode())):
                    member = tarfile.TarInfo(f"{number}-{key}.{suffix}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
    stream = webdataset.WebDataset(shards, shardshuffle=len(shards), empty_check=False)
    return DataLoader(
        stream.shuffle(256).map(decoder.from_tar), options.batch_size, num_workers=options.workers
    )


def hugging_face(files: Files, decoder: Decoder, options: argparse.Namespace, work: Path) -> Any:
    import datasets

    def rows() -> Iterator[dict[str, Any]]:
        return ({"jpeg": Path(path).read_bytes(), "label": label} for path, label in files)

    table = datasets.Dataset.from_generator(rows, cache_dir=str(work)).with_transform(decoder.from_rows)
    return DataLoader(table, options.batch_size, shuffle=True, num_workers=options.workers)


LOADERS: dict[str, Callable[[Files, Decoder, argparse.Namespace, Path], Iterable[Any]]] = {
    "map": map_style,
    "iterable": iterable,
    "torchdata": torchdata_nodes,
    "webdataset": web_dataset,
    "huggingface": hugging_face,
}


def generate_images(folder: Path, count: int, size: int) -> None:
    """Smooth patterns, since noise decodes at quite another speed than a photograph."""
    for index in range(count):
        coarse = torch.randint(256, (24, 32, 3), dtype=torch.uint8).numpy()
        path = folder / f"class{index % 4}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(coarse).resize((2 * size, 3 * size // 2)).save(path, quality=90)


def train(loader: Iterable[Any], classes: int, options: argparse.Namespace) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = torchvision.models.get_model(options.model, num_classes=classes).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for epoch in range(options.epochs):
        seen = 0
        for batch in loader:
            pixels, labels = batch.values() if isinstance(batch, dict) else batch
            seen += len(labels)
            if len(labels) == 1:
                continue  # Batch normalisation cannot train on one image.
            loss = torch.nn.functional.cross_entropy(model(pixels.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: {seen} images")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loader", choices=LOADERS, default="map")
    parser.add_argument("--data", default="", help="a subfolder for each class; else images are generated")
    parser.add_argument("--images", type=int, default=2048, help="how many to use, or to generate")
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=90)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        if not options.data:
            generate_images(Path(work, "images"), options.images, options.image_size)
        folder = torchvision.datasets.ImageFolder(options.data or Path(work, "images"))
        files = random.Random(0).sample(folder.samples, min(options.images, len(folder)))
        loader = LOADERS[options.loader](files, Decoder(options.image_size), options, Path(work))
        train(loader, len(folder.classes), options)


if __name__ == "__main__":
    main()
