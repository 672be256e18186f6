// The C++ side of loader_speed.py and loader_pixels.py.
#include <ctime>
#include <iostream>
#include <string>
#include <vector>

#include "worker/data/file_reader.h"
#include "worker/data/image_folder.h"
#include "worker/data/jpeg_decoder.h"
#include "worker/data/loader.h"
#include "worker/data/resizer.h"

namespace trawl::worker {
namespace {

using Arguments = std::vector<std::string>;

constexpr const char* kUsage =
    R"(Usage: trawl-loader-probe speed FOLDER SIZE BATCH_SIZE WORKERS WARM_UP_BATCHES BATCHES SEED
         prints the CPU seconds that all threads spent on BATCHES batches
       trawl-loader-probe pixels FILE SIZE LEFT TOP WIDTH HEIGHT FLIP
         writes that crop, as the loader would, in raw floats
)";

void print_cpu_seconds(const Arguments& arguments) {
  const auto number = [&](int index) { return std::stoi(arguments[index]); };
  const auto dataset = open_image_folder(arguments[1], number(2));
  Loader loader(*dataset, {.batch_size = number(3),
                           .workers = number(4),
                           .prefetch_factor = 2,
                           .seed = std::stoull(arguments[7])});
  for (int batch = 0; batch < number(5); ++batch) loader.next();
  const std::clock_t start = std::clock();
  for (int batch = 0; batch < number(6); ++batch) loader.next();
  std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC << '\n';
}

void write_pixels(const Arguments& arguments) {
  const auto number = [&](int index) { return std::stoi(arguments[index]); };
  const SampleShape shape{3, number(2), number(2)};
  FileReader file;
  JpegDecoder decoder;
  decoder.open(file.read(arguments[1]));
  std::vector<float> output(shape.floats());
  Resizer(shape, kImageNetNormalization)
      .resize(decoder.decode({number(3), number(4), number(5), number(6)}, shape.width), number(7) != 0,
              output.data());
  std::cout.write(reinterpret_cast<const char*>(output.data()),
                  static_cast<std::streamsize>(output.size() * sizeof(float)));
}

}  // namespace
}  // namespace trawl::worker

int main(int argc, char** argv) {
  try {
    const trawl::worker::Arguments arguments(argv + 1, argv + argc);
    if (arguments.size() == 8 && arguments[0] == "speed") {
      trawl::worker::print_cpu_seconds(arguments);
    } else if (arguments.size() == 8 && arguments[0] == "pixels") {
      trawl::worker::write_pixels(arguments);
    } else {
      std::cerr << trawl::worker::kUsage;
      return 2;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "trawl-loader-probe: " << error.what() << '\n';
    return 1;
  }
}
