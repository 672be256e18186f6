"""Models from TorchScript files, and the script that writes them."""

import json
import runpy
import sys

import pytest
import torch
from pytorch_models import loss_of
from worker_programs import IMAGES, ROOT, TEXT, Trial, difference, probe

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
PARAMS = {"batch_size": 4, "image_size": 64, "classes": 10}


def export(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["export_model.py", *map(str, arguments)])
        runpy.run_path(str(ROOT / "worker/export_model.py"), run_name="__main__")


@pytest.fixture(scope="module", params=[[], ["--trace"]], ids=["scripted", "traced"])
def shufflenet(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "shufflenet.pt"
    torch.manual_seed(1)
    export("torchvision:shufflenet_v2_x0_5", path, "--classes", 10, "--image-size", 64, *request.param)
    return path


def eager_twin(path):
    import torchvision

    model = torchvision.models.shufflenet_v2_x0_5(num_classes=10)
    weights = torch.jit.load(path).state_dict()
    model.load_state_dict({name.removeprefix("model."): values for name, values in weights.items()})
    return model


def test_an_exported_model_trains_and_infers_as_the_eager_one_does(tmp_path, shufflenet):
    params = PARAMS | {"model": str(shufflenet)}
    model = eager_twin(shufflenet)
    (answer,) = probe(tmp_path, params, IMAGES, steps=1, TRAWL_MODE="infer")
    assert (
        difference(answer["scores"], model.eval()(answer["inputs"].view(4, 3, 64, 64)).detach().flatten())
        < 1e-4
    )

    first, second = probe(tmp_path, params, IMAGES)
    loss_of(model.train()(first["inputs"].view(4, 3, 64, 64)), first["targets"].long()).backward()
    assert difference(first["gradients"], torch.cat([p.grad.flatten() for p in model.parameters()])) < 1e-3
    assert not torch.equal(first["weights"], second["weights"])


def test_a_hugging_face_language_model_trains_with_its_tied_weights_counted_once(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "vocab_size": 300, "bos_token_id": 0, "eos_token_id": 0}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2", **sizes}))
    export(f"hf:{tmp_path}", tmp_path / "gpt2.pt", "--sequence-length", 16)
    trial = Trial(
        tmp_path, {"model": str(tmp_path / "gpt2.pt"), "sequence_length": 16, "batch_size": 2}, TEXT
    )
    eager = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    assert trial.events("start")[0]["provenance"]["model_parameters"] == eager.num_parameters()
    assert trial.metrics()["loss"] == pytest.approx(torch.tensor(300).log().item(), rel=0.05)


def test_a_file_that_does_not_fit_says_why(tmp_path):
    path = tmp_path / "model.pt"
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 64 * 64, 5))

    def error(**changes):
        return Trial(tmp_path, PARAMS | {"model": str(path)} | changes, IMAGES).error()

    assert "is not a file" in error()
    torch.save(model.state_dict(), path)
    assert "export_model.py" in error()
    torch.jit.script(model).save(path)
    assert "scores of shape [4, 5], but this data set needs [4, 10]" in error()
    assert "shapes cannot be multiplied" in error(image_size=8)


def test_the_export_script_names_an_unknown_model(tmp_path):
    with pytest.raises(SystemExit, match="cannot export torchvision:nothing"):
        export("torchvision:nothing", tmp_path / "model.pt")
