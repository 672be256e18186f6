#include "worker/data/loading/corruption.h"

#include <functional>

namespace trawl::worker::data {

void CorruptionLog::record(const CorruptItem& item) {
  if (fatal_) {
    throw std::runtime_error("cannot load " + item.name + ": " + item.cause +
                             "; replace or remove it, or set on_corrupt to skip");
  }
  const std::lock_guard lock(mutex_);
  const bool is_new = name_hashes_.insert(std::hash<std::string>()(item.name)).second;
  if (is_new && named_.size() < kNamedItems) named_.push_back(item);
}

CorruptionReport CorruptionLog::report() const {
  const std::lock_guard lock(mutex_);
  return {name_hashes_.size(), named_};
}

std::string CorruptionLog::first_cause() const {
  const std::lock_guard lock(mutex_);
  return named_.empty() ? "" : "; " + named_.front().name + ": " + named_.front().cause;
}

}  // namespace trawl::worker::data
