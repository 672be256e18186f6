// The samples of one tar shard in the WebDataset convention: neighbouring files whose names agree up to the
// first dot, of which one is an image and another, KEY.cls, holds the class number.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/data/loading/corruption.h"
#include "worker/data/loading/file_listing.h"

namespace trawl::worker::data {

struct ShardSample {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  int label = 0;
};

struct ShardIndex {
  std::string path;
  std::vector<ShardSample> samples;
  // The name of each sample's image.
  NameTable names;
  // Samples that are incomplete, and the shard itself if it is damaged. What precedes the damage is kept.
  std::vector<CorruptItem> corrupt;
};

// Throws for what is sound but cannot be used: a compressed shard, or images of another format.
ShardIndex index_shard(const std::string& path);

std::string name_in_shard(const std::string& path, std::string_view member);

}  // namespace trawl::worker::data
