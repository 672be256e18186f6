#include "worker/data/sets/image_shards.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "worker/data/loading/parallel.h"
#include "worker/data/sets/shard_index.h"

namespace trawl::worker::data {
namespace {

// Indexing waits for the disk far more than it computes, so this need not follow the CPUs.
constexpr int kIndexingThreads = 16;

std::vector<std::string> find_shards(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> shards = files_below(path);
  std::erase_if(shards, [](const std::string& file) { return !is_shard_name(file); });
  if (shards.empty())
    throw std::runtime_error(path + " has no .tar files; a webdataset is made of tar shards");
  return shards;
}

class ImageShards : public ImageSource {
 public:
  ImageShards(const std::string& path, CorruptionLog& corruption) {
    const std::vector<std::string> paths = find_shards(path);
    shards_.resize(paths.size());
    run_in_parallel(paths.size(), kIndexingThreads,
                    [&](std::uint64_t shard, int /*thread*/) { shards_[shard] = index_shard(paths[shard]); });
    for (ShardIndex& shard : shards_) {
      for (const CorruptItem& item : std::exchange(shard.corrupt, {})) corruption.record(item);
      for (const ShardSample& sample : shard.samples) classes_ = std::max(classes_, sample.label + 1);
      starts_.push_back(starts_.back() + shard.samples.size());
    }
    if (starts_.back() == 0) {
      throw std::runtime_error(
          path + " has no usable samples" + corruption.first_cause() +
          "; each needs KEY.jpg or KEY.png and KEY.cls, one after the other (tar --sort=name)");
    }
  }

  std::uint64_t size() const override { return starts_.back(); }
  int classes() const override { return classes_; }
  int label_of(std::uint64_t index) const override {
    const auto [shard, within] = locate(index);
    return shard->samples[within].label;
  }
  std::string name_of(std::uint64_t index) const override {
    const auto [shard, within] = locate(index);
    return name_in_shard(shard->path, shard->names[within]);
  }
  Bytes fetch(std::uint64_t index, ImageFetcher& fetcher) const override {
    const auto [shard, within] = locate(index);
    return fetcher.part_of_file(shard->path, shard->samples[within].offset, shard->samples[within].bytes);
  }

 private:
  std::pair<const ShardIndex*, std::size_t> locate(std::uint64_t index) const {
    const std::size_t shard = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    return {&shards_[shard], index - starts_[shard]};
  }

  std::vector<ShardIndex> shards_;
  // Each shard's first sample, and then the total.
  std::vector<std::uint64_t> starts_ = {0};
  int classes_ = 0;
};

}  // namespace

bool is_shard_name(std::string_view path) {
  constexpr std::array<std::string_view, 4> kCompressed = {"gz", "xz", "zst", "bz2"};
  if (has_extension(path, kCompressed)) path = path.substr(0, path.rfind('.'));
  return has_extension(path, std::array<std::string_view, 2>{"tar", "tgz"});
}

std::unique_ptr<ImageSource> open_image_shards(const std::string& path, CorruptionLog& corruption) {
  return std::make_unique<ImageShards>(path, corruption);
}

}  // namespace trawl::worker::data
