// The command line of `trawl-worker pack`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/data/packing/packer.h"

namespace trawl::worker::data {

inline constexpr std::string_view kPackUsage = R"(Usage: trawl-worker pack SOURCE OUTPUT [OPTION...]

Decodes and shrinks every image once, into one file for `dataset: {kind: packed, path: OUTPUT}`.
SOURCE is a folder with a subfolder of images for each class, a tar shard, or a folder of shards.

  --size N            the most pixels on an image's shorter side (default 256)
  --threads N         by default, one for each CPU that this process may use
  --on-corrupt WHAT   skip (the default) or fail
  --json              print the summary as JSON

At the default size a photograph takes about 260 kB. See docs/reference/worker-data.md.
)";

struct PackArguments {
  bool help = false;
  std::string source;
  std::string output;
  PackOptions options;
  bool corruption_is_fatal = false;
  bool json = false;
};

// Throws BadInput.
PackArguments parse_pack_arguments(const std::vector<std::string>& words);

}  // namespace trawl::worker::data
