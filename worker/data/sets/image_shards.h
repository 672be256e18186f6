// Images in tar shards, in the WebDataset convention.
#pragma once

#include "worker/data/sets/image_source.h"

namespace trawl::worker::data {

// Whether the name is that of a tar archive, compressed or not.
bool is_shard_name(std::string_view path);

// `path` is one shard, or a folder with .tar files at any depth. Every shard's headers are read.
std::unique_ptr<ImageSource> open_image_shards(const std::string& path, CorruptionLog& corruption);

}  // namespace trawl::worker::data
