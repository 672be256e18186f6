#!/usr/bin/env python3
"""Saves a torchvision, timm or Hugging Face model as a TorchScript file that trawl-worker can train.

  export_model.py torchvision:convnext_tiny convnext.pt --classes 1000
  export_model.py timm:efficientnet_b0 efficientnet.pt
  export_model.py hf:FOLDER_OR_NAME model.pt --sequence-length 256

The weights are fresh, since speed does not depend on them. A Hugging Face model is built from its
configuration, as an image classifier if it is one, and otherwise as a causal language model.
"""

import argparse
import importlib
import sys
import warnings
from collections.abc import Callable
from typing import Any

# The worker's tokens are bytes.
BYTE_VALUES = 256


def images(torch: Any, options: argparse.Namespace) -> Any:
    return torch.randn(options.batch_size, 3, options.image_size, options.image_size)


def from_torchvision(torch: Any, name: str, options: argparse.Namespace) -> tuple[Any, Any]:
    models = importlib.import_module("torchvision.models")
    return models.get_model(name, weights=None, num_classes=options.classes), images(torch, options)


def from_timm(torch: Any, name: str, options: argparse.Namespace) -> tuple[Any, Any]:
    timm = importlib.import_module("timm")
    return timm.create_model(name, pretrained=False, num_classes=options.classes), images(torch, options)


def from_hugging_face(torch: Any, name: str, options: argparse.Namespace) -> tuple[Any, Any]:
    transformers = importlib.import_module("transformers")
    config = transformers.AutoConfig.from_pretrained(name)
    if type(config) in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
        config.num_labels = options.classes
        return transformers.AutoModelForImageClassification.from_config(config), images(torch, options)
    config.use_cache = False
    tokens = torch.randint(BYTE_VALUES, (options.batch_size, options.sequence_length))
    return transformers.AutoModelForCausalLM.from_config(config), tokens


SOURCES: dict[str, Callable[[Any, str, argparse.Namespace], tuple[Any, Any]]] = {
    "torchvision": from_torchvision,
    "timm": from_timm,
    "hf": from_hugging_face,
}


def traced(torch: Any, model: Any, example: Any) -> Any:
    """A trace fixes the mode that it saw, so there is one for training and one, `infer`, for inference."""

    def scores_in(training: bool) -> Callable[[Any, Any], Any]:
        def scores(self: Any, inputs: Any) -> Any:
            output = self.model.train(training)(inputs)
            return getattr(output, "logits", output)

        return scores

    wrapper = type("Traced", (torch.nn.Module,), {"forward": scores_in(True), "infer": scores_in(False)})()
    wrapper.model = model
    # Dropout makes two runs differ, so they cannot be compared.
    return torch.jit.trace_module(wrapper, {"forward": example, "infer": example}, check_trace=False)


def export(options: argparse.Namespace) -> str:
    torch: Any = importlib.import_module("torch")
    source, _, name = options.model.partition(":")
    model, example = SOURCES[source](torch, name, options)
    model, example = model.float().to(options.device), example.to(options.device)
    if not options.trace and source != "hf":
        try:
            torch.jit.script(model).save(options.output)
            return "scripted"
        except Exception as error:  # The compiler has no common type for what it cannot translate.
            print(f"{name} cannot be scripted ({type(error).__name__}); tracing it", file=sys.stderr)
    traced(torch, model, example).save(options.output)
    return f"traced on {options.device} with inputs of {list(example.shape)}, which the trace may depend on"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="torchvision:NAME, timm:NAME or hf:FOLDER_OR_NAME")
    parser.add_argument("output", help="the file to write; its name ends in .pt")
    parser.add_argument("--classes", type=int, default=1000, help="at least the data set's (1000)")
    parser.add_argument("--trace", action="store_true", help="trace even a model that can be scripted")
    parser.add_argument(
        "--device", default="cpu", help="where to trace: cuda, for a model that will run there"
    )
    parser.add_argument("--batch-size", type=int, default=2, help="of the traced input (2)")
    parser.add_argument("--image-size", type=int, default=224, help="of the traced input (224)")
    parser.add_argument("--sequence-length", type=int, default=256, help="of the traced input (256)")
    options = parser.parse_args()
    source, _, name = options.model.partition(":")
    if source not in SOURCES or not name:
        parser.error(f"'{options.model}' must be torchvision:NAME, timm:NAME or hf:FOLDER_OR_NAME")
    if not options.output.endswith(".pt"):
        parser.error("the worker knows a TorchScript file by its ending; name the output *.pt")
    # TorchScript is deprecated, but nothing else carries a training step into C++.
    warnings.filterwarnings("ignore", message=r".*torch\.jit\.")
    try:
        print(f"{options.output}: {export(options)}")
    except ModuleNotFoundError as error:
        sys.exit(f"export_model.py: this Python lacks {error.name}; install it, or activate your environment")
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"export_model.py: cannot export {options.model}: {error}")


if __name__ == "__main__":
    main()
