// The loader without LibTorch, for loader_benchmark.py and the tests that compare it with Python's libraries.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "common/json.h"
#include "tests/benchmarks/loader_bare_jpeg.h"
#include "worker/data/images/resize_kernels.h"
#include "worker/data/loading/loader.h"
#include "worker/data/packing/pack_command.h"
#include "worker/data/sets/open_dataset.h"

namespace trawl::worker::data {
namespace {

constexpr const char* kProbeUsage = R"(Usage: trawl-loader-probe dump REQUEST FILE
       trawl-loader-probe serve REQUEST
       trawl-loader-probe bare-jpeg REQUEST
       trawl-loader-probe pack ARGUMENT...

REQUEST is JSON with a dataset and any of params, uint8, channels_last, encoded, batch_size, workers,
prefetch_factor and seed.

dump       writes the inputs and then the targets of one batch to FILE, and prints what they are
serve      for each number on standard input, loads that many batches and prints the time taken
bare-jpeg  the same, but only libjpeg-turbo runs, on the same crops of an image_folder's files, held in memory
pack       is trawl-worker pack
)";

std::unique_ptr<Dataset> open_requested(const Json& request) {
  return open_dataset(request.at("dataset"), request.value("params", Json::object()),
                      {request.value("uint8", false), request.value("channels_last", false),
                       request.value("encoded", false)});
}

LoaderOptions options_of(const Json& request) {
  return {.batch_size = request.value("batch_size", 1),
          .workers = request.value("workers", 0),
          .prefetch_factor = request.value("prefetch_factor", 2),
          .seed = request.value("seed", std::uint64_t{0})};
}

Json describe(const ArraySpec& spec) {
  constexpr std::array kTypeNames = {"float32", "uint8", "int64"};
  return {{"dtype", kTypeNames.at(static_cast<std::size_t>(spec.type))}, {"shape", spec.shape}};
}

void dump_batch(const Json& request, const std::string& path) {
  const auto dataset = open_requested(request);
  LoaderOptions options = options_of(request);
  if (!request.contains("batch_size")) options.batch_size = static_cast<int>(dataset->info().samples);
  Loader loader(*dataset, options);
  const Batch batch = loader.next();
  std::ofstream file(path, std::ios::binary);
  for (const std::span<std::byte> part : {batch.inputs, batch.targets}) {
    file.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);

  const DatasetInfo& info = dataset->info();
  Json result = {{"samples", info.samples},       {"classes", info.classes},
                 {"input", describe(info.input)}, {"target", describe(info.target)},
                 {"corrupt", Json::object()},     {"views", Json::array()}};
  for (const CorruptItem& item : dataset->corruption().report().named)
    result["corrupt"][item.name] = item.cause;
  for (const EncodedImage& image : batch.encoded) {
    const auto [left, top, width, height] = image.crop;
    result["views"].push_back(
        {{"crop", {top, left, height, width}}, {"flip", image.flip}, {"bytes", image.jpeg.size()}});
  }
  std::cout << dump(result) << '\n';
}

double probe_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void serve_loader(const Json& request) {
  const auto dataset = open_requested(request);
  const LoaderOptions options = options_of(request);
  Loader loader(*dataset, options);
  std::cout << dump(Json{{"about", fastest_kernels().name}}) << std::endl;
  for (int batches = 0; std::cin >> batches;) {
    // What was prefetched during the pause stays out of the wall time.
    const int untimed = std::min(batches - 1, 2 * loader.prefetch_depth());
    for (int batch = 0; batch < untimed; ++batch) loader.next();
    const auto start = std::chrono::steady_clock::now();
    PhaseSeconds phases{};
    for (int batch = untimed; batch < batches; ++batch) {
      std::ranges::transform(phases, loader.next().seconds, phases.begin(), std::plus());
    }
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    std::cout << dump(Json{{"images", (batches - untimed) * options.batch_size},
                           {"seconds", wall.count()},
                           {"phases", phases}})
              << std::endl;
  }
}

// The loader's encoded batches hold the very files and crops that it would decode.
void serve_bare_jpeg(Json request) {
  request["encoded"] = true;
  request["workers"] = 0;
  const auto dataset = open_requested(request);
  Loader loader(*dataset, options_of(request));
  const int size = static_cast<int>(dataset->info().input.shape.back());
  BareJpeg library;
  constexpr int kVersion = LIBJPEG_TURBO_VERSION_NUMBER;
  const std::string version = std::to_string(kVersion / 1000000) + "." +
                              std::to_string(kVersion / 1000 % 1000) + "." + std::to_string(kVersion % 1000);
  std::cout << dump(Json{{"about", version}}) << std::endl;
  for (int batches = 0; std::cin >> batches;) {
    double cpu_seconds = 0;
    for (int number = 0; number < batches; ++number) {
      const Batch batch = loader.next();
      const double start = probe_cpu_seconds();
      for (const EncodedImage& image : batch.encoded) library.decode(image, size);
      cpu_seconds += probe_cpu_seconds() - start;
    }
    std::cout << dump(Json{{"cpu_seconds", cpu_seconds}}) << std::endl;
  }
}

int probe(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == "pack") return pack_command({words.begin() + 1, words.end()});
  if (words.size() == 3 && words[0] == "dump") {
    dump_batch(Json::parse(words[1]), words[2]);
  } else if (words.size() == 2 && words[0] == "serve") {
    serve_loader(Json::parse(words[1]));
  } else if (words.size() == 2 && words[0] == "bare-jpeg") {
    serve_bare_jpeg(Json::parse(words[1]));
  } else {
    std::cerr << kProbeUsage;
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace trawl::worker::data

int main(int argc, char** argv) {
  try {
    return trawl::worker::data::probe({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "trawl-loader-probe: " << error.what() << '\n';
    return 1;
  }
}
