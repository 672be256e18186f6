// Usage: trawl-train-probe WORKLOAD STEPS FOLDER [--host-decoder]
// Takes steps as trawl-worker does, from the same environment, and writes what each saw and computed to
// FOLDER/STEP.NAME as raw floats, for the tests that compare it with PyTorch.
#include <cstdio>  // jpeglib.h needs it.

#include <jpeglib.h>

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "worker/train/pipeline.h"

namespace trawl::worker {
namespace {

// Stands in for nvJPEG, so that what follows the decoding can be tested with no GPU.
class HostJpegDecoder : public JpegBatchDecoder {
 public:
  void decode(std::span<const DecodeJob> jobs, void* /*stream*/) override {
    for (const DecodeJob& job : jobs) decode_one(job);
  }

 private:
  static void decode_one(const DecodeJob& job) {
    jpeg_error_mgr errors{};
    jpeg_decompress_struct jpeg{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, job.image->jpeg.data(), job.image->jpeg.size());
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    const std::size_t width = jpeg.output_width;
    std::vector<std::uint8_t> pixels(3 * width);
    for (std::size_t row = 0; row < jpeg.output_height; ++row) {
      std::uint8_t* start = pixels.data();
      jpeg_read_scanlines(&jpeg, &start, 1);
      for (std::size_t at = 0; at < pixels.size(); ++at) {
        job.planes[(at % 3 * jpeg.output_height + row) * width + at / 3] = pixels[at];
      }
    }
    jpeg_destroy_decompress(&jpeg);
  }
};

void write_floats(const std::string& path, const std::vector<float>& values) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(values.data()),
             std::ssize(values) * std::streamsize{sizeof(float)});
}

void probe(const std::vector<std::string>& arguments) {
  const Settings settings = read_settings(arguments.at(0));
  Pipeline pipeline(settings, nullptr, arguments.size() > 3 ? std::make_shared<HostJpegDecoder>() : nullptr);
  Trainer& trainer = *pipeline.trainer;
  for (int step = 0; step < std::stoi(arguments.at(1)); ++step) {
    pipeline.feeder->feed(pipeline.loader->next());
    trainer.forward();
    if (settings.trains()) trainer.backward();
    if (pipeline.communicator) pipeline.communicator->end_round();
    const TrainerSnapshot seen = trainer.snapshot();
    const std::string stem = arguments.at(2) + "/" + std::to_string(step) + ".";
    write_floats(stem + "inputs", seen.inputs);
    write_floats(stem + "targets", seen.targets);
    write_floats(stem + "scores", seen.scores);
    write_floats(stem + "weights", seen.weights);
    write_floats(stem + "gradients", seen.gradients);
    write_floats(stem + "loss", {static_cast<float>(trainer.take_mean_loss().value_or(0))});
    if (settings.trains()) trainer.update_weights();
  }
  pipeline.wait_for_other_ranks();
}

}  // namespace
}  // namespace trawl::worker

int main(int argc, char** argv) {
  try {
    trawl::worker::probe({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << trawl::worker::describe_failure(error).message << '\n';
    return 1;
  }
}
