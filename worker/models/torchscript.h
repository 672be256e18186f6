#pragma once

#include "worker/models/model.h"

namespace trawl::worker {

// A model that worker/export_model.py, or torch.jit.save, wrote.
std::shared_ptr<Model> load_torchscript(const std::string& path, c10::Device device);

}  // namespace trawl::worker
