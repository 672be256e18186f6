#include "worker/train/encoded_images.h"

#include <vector>

#include "worker/base/torch_compat.h"

namespace trawl::worker {
namespace {

// Whole images as 1, 3, height, width; undefined for those that are not encoded.
std::vector<at::Tensor> decode_whole(std::span<const data::EncodedImage> images, JpegBatchDecoder& decoder,
                                     c10::Device device) {
  std::vector<at::Tensor> decoded(images.size());
  std::vector<DecodeJob> jobs;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const data::EncodedImage& image = images[index];
    if (image.jpeg.empty()) continue;
    decoded[index] =
        at::empty({1, 3, image.size.height, image.size.width}, at::TensorOptions(device).dtype(at::kByte));
    jobs.push_back({&image, decoded[index].data_ptr<std::uint8_t>()});
  }
  decoder.decode(jobs, device.is_cuda() ? compat::current_cuda_stream() : nullptr);
  return decoded;
}

}  // namespace

at::Tensor decode_and_transform(std::span<const data::EncodedImage> images, const at::Tensor& loaded,
                                JpegBatchDecoder& decoder, c10::Device device) {
  const std::vector<at::Tensor> decoded = decode_whole(images, decoder, device);
  const at::Tensor batch = at::empty(loaded.sizes(), at::TensorOptions(device).dtype(at::kFloat));
  const at::Tensor flips =
      at::zeros({batch.size(0), 1, 1, 1}, at::TensorOptions(at::kBool).pinned_memory(device.is_cuda()));
  for (std::int64_t index = 0; index < batch.size(0); ++index) {
    at::Tensor place = batch.narrow(0, index, 1);
    if (!decoded[index].defined()) {
      place.copy_(loaded.narrow(0, index, 1).to(device, at::kByte, /*non_blocking=*/true));
      continue;
    }
    const data::Crop& crop = images[index].crop;
    const at::Tensor region =
        decoded[index].narrow(2, crop.top, crop.height).narrow(3, crop.left, crop.width);
    at::_upsample_bilinear2d_aa_out(place, region.to(at::kFloat), batch.sizes().slice(2),
                                    /*align_corners=*/false);
    flips.data_ptr<bool>()[index] = images[index].flip;
  }
  // Two kernels for the batch cost less than one for every other image.
  return at::where(flips.to(device, at::kBool, /*non_blocking=*/true), batch.flip(-1), batch);
}

}  // namespace trawl::worker
