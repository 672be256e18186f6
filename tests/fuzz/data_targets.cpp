// The files of data sets: each is opened, and its first and last samples are read.
#include <fmt/format.h>

#include <numeric>

#include "common/error.h"
#include "common/json.h"
#include "tests/fuzz/targets.h"
#include "worker/data/sets/open_dataset.h"
#include "worker/data/sets/packed_format.h"
#include "worker/data/sets/shard_index.h"

namespace trawl::fuzz {
namespace {

namespace data = worker::data;

const Json kSmallImages = {{"image_size", 16}};
const Json kShortSequences = {{"sequence_length", 2}};

// The loader's own errors are of these two types exactly. The standard library's derive from the first.
template <typename Action>
void refusing_as_the_loader_does(Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (typeid(error) != typeid(std::runtime_error) && typeid(error) != typeid(data::CorruptData)) throw;
    throw Failure(error.what());
  }
}

void read_samples_of(const std::string& kind, const std::string& path, const Json& parameters) {
  refusing_as_the_loader_does([&] {
    const auto dataset = data::open_dataset({{"kind", kind}, {"path", path}}, parameters);
    const data::DatasetInfo& info = dataset->info();
    require(info.samples > 0, "a data set is never empty");
    std::vector<std::byte> input(info.input.bytes()), target(info.target.bytes());
    const auto reader = dataset->reader();
    data::PhaseClock clock;
    for (const std::uint64_t index : {std::uint64_t{0}, info.samples - 1}) {
      data::Random random(index);
      reader->read(index, random, {input.data(), target.data()}, clock);
      if (info.classes == 0) continue;
      std::int64_t label = 0;
      std::memcpy(&label, target.data(), sizeof(label));
      require(label >= 0 && label < info.classes, "a label is one of the classes");
    }
  });
}

void parse_idx(const std::string& input) {
  const auto [images, labels] = halves_of(input);
  write_file("train-images-idx3-ubyte", images);
  write_file("train-labels-idx1-ubyte", labels);
  read_samples_of("idx", ".", kSmallImages);
}

void parse_npy(const std::string& input) {
  const auto [inputs, targets] = halves_of(input);
  write_file("inputs.npy", inputs);
  write_file("targets.npy", targets);
  read_samples_of("npy", targets.empty() ? "inputs.npy" : ".", kShortSequences);
}

// Checksums are mended here and in parse_pack, since no search would guess them.
void parse_shard(const std::string& input) {
  constexpr std::size_t kBlock = 512, kChecksumAt = 148, kMagicAt = 257;
  std::string shard = input;
  for (std::size_t at = 0; at + kBlock <= shard.size(); at += kBlock) {
    if (shard.compare(at + kMagicAt, 5, "ustar") != 0) continue;
    shard.replace(at + kChecksumAt, 8, 8, ' ');
    const auto* block = reinterpret_cast<const unsigned char*>(&shard[at]);
    shard.replace(at + kChecksumAt, 6, fmt::format("{:06o}", std::accumulate(block, block + kBlock, 0)));
  }
  write_file("shard.tar", shard);
  refusing_as_the_loader_does([&] {
    const data::ShardIndex index = data::index_shard("shard.tar");
    for (const data::ShardSample& sample : index.samples)
      require(sample.offset <= shard.size() && sample.bytes <= shard.size() - sample.offset,
              "a sample lies in its shard");
    if (index.samples.empty()) throw data::CorruptData("it has no samples");
  });
}

void parse_pack(const std::string& input) {
  std::string pack = input;
  data::PackHeader header;
  const std::size_t held = pack.copy(reinterpret_cast<char*>(&header), sizeof(header));
  if (header.index_offset < pack.size()) {
    std::vector<data::PackEntry> index((pack.size() - header.index_offset) / sizeof(data::PackEntry));
    pack.copy(reinterpret_cast<char*>(index.data()), index.size() * sizeof(data::PackEntry),
              header.index_offset);
    header.index_checksum = data::checksum_of(index);
    pack.replace(0, held, reinterpret_cast<const char*>(&header), held);
  }
  write_file("images.pack", pack);
  read_samples_of("packed", "images.pack", kSmallImages);
}

void parse_text(const std::string& input) {
  write_file("plain.txt", input);
  write_file("records.jsonl", input);
  read_samples_of("text", ".", kShortSequences);
}

void parse_image(const std::string& input) {
  fs::create_directory("class");
  write_file("class/image.jpg", input);
  read_samples_of("image_folder", ".", kSmallImages);
}

}  // namespace

Targets data_targets() {
  return {{"idx", parse_idx},   {"npy", parse_npy},   {"shard", parse_shard},
          {"pack", parse_pack}, {"text", parse_text}, {"image", parse_image}};
}

}  // namespace trawl::fuzz
