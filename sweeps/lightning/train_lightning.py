"""An image classifier in the shape of the common Lightning and Hydra templates. Options are in conf/."""

import tempfile
from pathlib import Path
from typing import Any

import hydra
import torch
import torchvision
from lightning.pytorch import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from omegaconf import DictConfig
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision import transforms


def generate_images(folder: Path, count: int, size: int) -> None:
    """Smooth patterns, since noise decodes at quite another speed than a photograph."""
    for index in range(count):
        coarse = torch.randint(256, (24, 32, 3), dtype=torch.uint8).numpy()
        path = folder / f"class{index % 4}" / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(coarse).resize((2 * size, 3 * size // 2)).save(path, quality=90)


class Images(LightningDataModule):
    def __init__(self, folder: str, options: DictConfig) -> None:
        super().__init__()
        self.options = options

        def read(*steps: Any) -> Any:
            normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
            return torchvision.datasets.ImageFolder(
                folder, transforms.Compose([*steps, transforms.ToTensor(), normalise])
            )

        size = options.image_size
        augmented = read(transforms.RandomResizedCrop(size), transforms.RandomHorizontalFlip())
        plain = read(transforms.Resize(size), transforms.CenterCrop(size))
        order = torch.randperm(len(plain), generator=torch.Generator().manual_seed(0)).tolist()
        held_out = max(1, round(len(order) * options.validation_share))
        self.classes = len(plain.classes)
        self.training_set = Subset(augmented, order[held_out:])
        self.validation_set = Subset(plain, order[:held_out])

    def loader(self, images: Subset[Any], training: bool) -> DataLoader[Any]:
        return DataLoader(
            images,
            batch_size=self.options.batch_size,
            num_workers=self.options.num_workers,
            pin_memory=torch.cuda.is_available(),
            shuffle=training,
            drop_last=training,
        )

    def train_dataloader(self) -> DataLoader[Any]:
        return self.loader(self.training_set, training=True)

    def val_dataloader(self) -> DataLoader[Any]:
        return self.loader(self.validation_set, training=False)


class Classifier(LightningModule):
    def __init__(self, name: str, learning_rate: float, classes: int) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = torchvision.models.get_model(name, num_classes=classes)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        pixels, labels = batch
        loss = torch.nn.functional.cross_entropy(self.network(pixels), labels)
        self.log("train/loss", loss)
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        pixels, labels = batch
        self.log("val/accuracy", (self.network(pixels).argmax(1) == labels).float().mean(), prog_bar=True)

    def on_train_epoch_end(self) -> None:
        print(f"epoch {self.current_epoch}: loss {self.trainer.callback_metrics['train/loss']:.3f}")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=self.hparams["learning_rate"], momentum=0.9)


@hydra.main(version_base="1.3", config_path="conf", config_name="config")
def main(config: DictConfig) -> None:
    with tempfile.TemporaryDirectory() as generated:
        if not config.datamodule.folder:
            generate_images(Path(generated), config.datamodule.images, config.datamodule.image_size)
        images = Images(config.datamodule.folder or generated, config.datamodule)
        model = Classifier(config.model.name, config.model.learning_rate, images.classes)
        saving = ModelCheckpoint(config.checkpoints, monitor="val/accuracy", mode="max", save_last=True)
        trainer = Trainer(**config.trainer, callbacks=[saving], logger=CSVLogger("logs"))
        last = Path(config.checkpoints, "last.ckpt")
        trainer.fit(model, datamodule=images, ckpt_path=last if config.resume and last.exists() else None)


if __name__ == "__main__":
    main()
