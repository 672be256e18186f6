#include "worker/models/model.h"

#include <stdexcept>
#include <string>

#include "worker/models/mlp.h"
#include "worker/models/resnet.h"

namespace trawl::worker {

std::shared_ptr<Model> make_model(std::string_view name, const DatasetInfo& data) {
  if (name == "mlp") return make_mlp({512, 256}, data);
  if (name == "resnet18") return make_resnet(ResidualKind::kBasic, {2, 2, 2, 2}, data);
  if (name == "resnet50") return make_resnet(ResidualKind::kBottleneck, {3, 4, 6, 3}, data);
  throw std::invalid_argument("there is no model '" + std::string(name) + "'");
}

}  // namespace trawl::worker
