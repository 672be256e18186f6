// What the tests of the data sets share.
#pragma once

#include <unistd.h>
#include <zlib.h>

#include <cstring>

#include "common/json.h"
#include "tests/worker/support.h"
#include "worker/data/loading/loader.h"
#include "worker/data/sets/open_dataset.h"

namespace trawl::worker::data {

using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;

inline std::unique_ptr<Dataset> open_in_order(const std::string& kind, const std::string& path,
                                              Json parameters = {}, const ImageFormat& format = {}) {
  parameters["access"] = "sequential";
  return open_dataset({{"kind", kind}, {"path", path}}, parameters, format);
}

template <typename Value>
std::vector<Value> values_of(std::span<const std::byte> bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(Value));
  return values;
}

inline std::string gzipped(const std::string& bytes) {
  const ScratchFolder folder;
  gzFile file = gzopen((folder.path() / "zipped").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return folder.read("zipped");
}

}  // namespace trawl::worker::data
