#include "common/trial/memory.h"

namespace trawl {

Memory memory_that_ran_out(const TrialConfig& config, std::string_view cause) {
  // The space keeps Python's own error apart from PyTorch's OutOfMemoryError.
  static const Strings host_signs = {
      kMem, "host memory", "DefaultCPUAllocator", "Cannot allocate memory", "bad_alloc", " MemoryError"};
  const std::string text = " " + std::string(cause);
  const auto is_in_cause = [&](const std::string& sign) { return contains(text, sign); };
  return config.has_gpu() && std::ranges::none_of(host_signs, is_in_cause) ? Memory::kGpu : Memory::kHost;
}

bool needs_as_much_memory(const TrialConfig& config, const TrialConfig& known, Memory memory) {
  Json params = config.params, others = known.params;
  for (Json* side : {&params, &others}) side->emplace(kBatchScale, 1);
  Strings names = kLoaderKnobs;
  names.emplace_back(kGlobalBatchSize);
  for (const auto& name : names) {
    const Json own = params.value(name, Json()), other = others.value(name, Json());
    const bool is_no_less = own == other || (own.is_number() && other.is_number() && own > other);
    if (!is_no_less && (memory == Memory::kHost || sizes_batch(name))) return false;
    params.erase(name);
    others.erase(name);
  }
  return params == others && config.env == known.env;
}

}  // namespace trawl
