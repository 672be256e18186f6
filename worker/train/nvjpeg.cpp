#include "worker/train/nvjpeg.h"

#include "worker/base/unsupported.h"

#ifdef TRAWL_NVJPEG_LIBRARY
#include <dlfcn.h>
#include <nvjpeg.h>

#include <string>
#include <vector>

#include "worker/train/cuda_driver.h"

// Looks the function up by name, with the type that the header gives it.
#define TRAWL_NVJPEG(function) reinterpret_cast<decltype(&(function))>(nvjpeg_symbol(#function))

namespace trawl::worker {
namespace {

void* nvjpeg_symbol(const char* name) {
  static void* const library = dlopen(TRAWL_NVJPEG_LIBRARY, RTLD_LAZY);
  void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol != nullptr) return symbol;
  throw Unsupported(std::string("nvjpeg needs ") + name +
                    " from " TRAWL_NVJPEG_LIBRARY ", which this node lacks");
}

void check_nvjpeg(nvjpegStatus_t status) {
  if (status == NVJPEG_STATUS_SUCCESS) return;
  if (status == NVJPEG_STATUS_ALLOCATOR_FAILURE) throw std::runtime_error("nvJPEG ran out of memory");
  throw std::runtime_error("nvJPEG failed with status " + std::to_string(status) +
                           "; with nvjpeg: false, a corrupt file is named and skipped");
}

nvjpegImage_t destination_of(const DecodeJob& job) {
  const auto width = static_cast<std::size_t>(job.image->size.width);
  nvjpegImage_t image{};
  for (std::size_t plane = 0; plane < 3; ++plane) {
    image.channel[plane] = job.planes + plane * width * job.image->size.height;
    image.pitch[plane] = width;
  }
  return image;
}

// One of nvJPEG's backends. Its handles last as long as the process: CUDA may be gone by the time of a
// release.
class NvjpegBackend {
 public:
  // False if the GPU does not have it.
  bool open(nvjpegBackend_t backend) {
    if (TRAWL_NVJPEG(nvjpegCreateEx)(backend, nullptr, nullptr, 0, &handle_) != NVJPEG_STATUS_SUCCESS)
      return false;
    check_nvjpeg(TRAWL_NVJPEG(nvjpegJpegStateCreate)(handle_, &batch_state_));
    check_nvjpeg(TRAWL_NVJPEG(nvjpegJpegStreamCreate)(handle_, &header_));
    return true;
  }

  bool takes(const data::EncodedImage& image) {
    static const auto parse = TRAWL_NVJPEG(nvjpegJpegStreamParseHeader);
    static const auto ask = TRAWL_NVJPEG(nvjpegDecodeBatchedSupported);
    // The answer is 0 for yes.
    int refused = 1;
    return parse(handle_, image.jpeg.data(), image.jpeg.size(), header_) == NVJPEG_STATUS_SUCCESS &&
           ask(handle_, header_, &refused) == NVJPEG_STATUS_SUCCESS && refused == 0;
  }

  void decode_together(const std::vector<DecodeJob>& jobs, cudaStream_t stream) {
    if (jobs.empty()) return;
    std::vector<const unsigned char*> files;
    std::vector<std::size_t> lengths;
    std::vector<nvjpegImage_t> destinations;
    for (const DecodeJob& job : jobs) {
      files.push_back(job.image->jpeg.data());
      lengths.push_back(job.image->jpeg.size());
      destinations.push_back(destination_of(job));
    }
    if (const auto count = static_cast<int>(jobs.size()); count != batch_size_) {
      check_nvjpeg(TRAWL_NVJPEG(nvjpegDecodeBatchedInitialize)(handle_, batch_state_, count,
                                                               /*max_cpu_threads=*/1, NVJPEG_OUTPUT_RGB));
      batch_size_ = count;
    }
    check_nvjpeg(TRAWL_NVJPEG(nvjpegDecodeBatched)(handle_, batch_state_, files.data(), lengths.data(),
                                                   destinations.data(), stream));
    wait_for_cuda_stream(stream);
  }

  void decode_alone(const DecodeJob& job, cudaStream_t stream) {
    if (single_state_ == nullptr) check_nvjpeg(TRAWL_NVJPEG(nvjpegJpegStateCreate)(handle_, &single_state_));
    nvjpegImage_t destination = destination_of(job);
    check_nvjpeg(TRAWL_NVJPEG(nvjpegDecode)(handle_, single_state_, job.image->jpeg.data(),
                                            job.image->jpeg.size(), NVJPEG_OUTPUT_RGB, &destination, stream));
    // The next call reuses the state's buffers.
    wait_for_cuda_stream(stream);
  }

 private:
  nvjpegHandle_t handle_ = nullptr;
  nvjpegJpegState_t batch_state_ = nullptr;
  nvjpegJpegState_t single_state_ = nullptr;
  nvjpegJpegStream_t header_ = nullptr;
  int batch_size_ = 0;
};

class NvjpegDecoder : public JpegBatchDecoder {
 public:
  NvjpegDecoder() : has_hardware_(hardware_.open(NVJPEG_BACKEND_HARDWARE)) {
    if (!software_.open(NVJPEG_BACKEND_DEFAULT)) {
      throw Unsupported("nvjpeg cannot start " TRAWL_NVJPEG_LIBRARY
                        " on this GPU; the driver may be too old for it");
    }
  }

  void decode(std::span<const DecodeJob> jobs, void* opaque_stream) override {
    auto* const stream = static_cast<cudaStream_t>(opaque_stream);
    // The JPEG engine is no part of the stream, whose earlier work may still read this memory.
    wait_for_cuda_stream(stream);
    std::vector<DecodeJob> for_hardware;
    std::vector<DecodeJob> for_software;
    for (const DecodeJob& job : jobs) {
      if (job.image->progressive) {
        software_.decode_alone(job, stream);
      } else {
        (has_hardware_ && hardware_.takes(*job.image) ? for_hardware : for_software).push_back(job);
      }
    }
    hardware_.decode_together(for_hardware, stream);
    software_.decode_together(for_software, stream);
  }

 private:
  NvjpegBackend hardware_;
  NvjpegBackend software_;
  bool has_hardware_;
};

}  // namespace

bool has_nvjpeg() { return true; }

std::unique_ptr<JpegBatchDecoder> open_nvjpeg() { return std::make_unique<NvjpegDecoder>(); }

}  // namespace trawl::worker
#else
namespace trawl::worker {

bool has_nvjpeg() { return false; }

std::unique_ptr<JpegBatchDecoder> open_nvjpeg() {
  throw Unsupported("nvjpeg is not in this build of trawl-worker");
}

}  // namespace trawl::worker
#endif
