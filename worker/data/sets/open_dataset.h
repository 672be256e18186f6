// From a workload's description of its data to a data set.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// `dataset` is {kind, path}. Of `parameters`, an object, it checks and uses those of common/builtin/data.h
// and passes over the rest. Throws std::runtime_error with a message for the user.
std::unique_ptr<Dataset> open_dataset(const nlohmann::json& dataset, const nlohmann::json& parameters,
                                      const ImageFormat& format = {});

}  // namespace trawl::worker::data
