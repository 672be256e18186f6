#include "worker/models/model.h"

#include "worker/models/mlp.h"
#include "worker/models/resnet.h"
#include "worker/models/sequence_models.h"
#include "worker/models/torchscript.h"
#include "worker/models/vision_transformer.h"

namespace trawl::worker {

std::shared_ptr<Model> make_model(const Blueprint& blueprint, c10::Device device) {
  // Weights are drawn on the CPU, so that they are the same for every device.
  std::shared_ptr<Model> model;
  switch (blueprint.architecture.family) {
    case Family::kTorchScript:
      return load_torchscript(blueprint.architecture.name, device);
    case Family::kMlp:
      model = make_mlp(blueprint);
      break;
    case Family::kResNet:
      model = make_resnet(blueprint);
      break;
    case Family::kVisionTransformer:
      model = make_vision_transformer(blueprint);
      break;
    case Family::kGpt:
      model = make_gpt(blueprint);
      break;
    case Family::kLstm:
      model = make_lstm(blueprint);
      break;
    case Family::kTcn:
      model = make_tcn(blueprint);
      break;
  }
  model->to(device);
  return model;
}

}  // namespace trawl::worker
