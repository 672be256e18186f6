#include "worker/train/batch_feeder.h"

#include <ATen/ATen.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <optional>
#include <vector>

#include "worker/train/encoded_images.h"
#include "worker/train/streams.h"

namespace trawl::worker {
namespace {

at::ScalarType scalar_type_of(data::ElementType type) {
  if (type == data::ElementType::kFloat32) return at::kFloat;
  return type == data::ElementType::kUint8 ? at::kByte : at::kLong;
}

at::Tensor borrow(std::span<std::byte> bytes, const data::ArraySpec& sample, std::int64_t count,
                  bool channels_last) {
  std::vector<std::int64_t> shape = sample.shape;
  if (channels_last) shape = {shape[1], shape[2], shape[0]};
  shape.insert(shape.begin(), count);
  const at::Tensor tensor = at::from_blob(bytes.data(), shape, scalar_type_of(sample.type));
  return channels_last ? tensor.permute({0, 3, 1, 2}) : tensor;
}

class TorchFeeder : public BatchFeeder {
 public:
  explicit TorchFeeder(const FeederOptions& options) : options_(options), device_(device_of(options.on_gpu)) {
    // Urgent, or its few kernels would queue behind those of the running step.
    if (options.on_gpu && (options.use.pin_memory || options.decoder)) side_stream_ = another_stream(true);
    if (options.data.input.type == data::ElementType::kUint8) {
      scale_ = per_channel(options.data.normalization.scale);
      offset_ = per_channel(options.data.normalization.offset);
    }
  }

  void feed(const data::Batch& batch) override {
    const Tensors arrived = side_stream_ ? prepare_beside(batch, *side_stream_) : prepare(batch);
    if (options_.use.cuda_graphs && latest_.inputs.defined()) {
      latest_.inputs.copy_(arrived.inputs);
      latest_.targets.copy_(arrived.targets);
    } else {
      latest_ = arrived;
    }
  }

  const at::Tensor& inputs() const override { return latest_.inputs; }
  const at::Tensor& targets() const override { return latest_.targets; }

 private:
  struct Tensors {
    at::Tensor inputs;
    at::Tensor targets;
  };

  at::Tensor per_channel(const std::array<float, 3>& values) const {
    return at::tensor(at::ArrayRef<float>(values.data(), options_.data.input.shape[0]))
        .view({-1, 1, 1})
        .to(device_);
  }

  // On a CPU this copies nothing.
  at::Tensor send(const at::Tensor& tensor) const {
    return tensor.to(device_, tensor.scalar_type(), /*non_blocking=*/options_.use.pin_memory);
  }

  Tensors prepare(const data::Batch& batch) const {
    const data::DatasetInfo& data = options_.data;
    const bool channels_last = options_.use.channels_last;
    at::Tensor inputs = borrow(batch.inputs, data.input, options_.batch_size, channels_last);
    inputs = options_.decoder ? decode_and_transform(batch.encoded, inputs, *options_.decoder, device_)
                              : send(inputs);
    if (scale_.defined()) inputs = at::addcmul(offset_, inputs, scale_);
    if (channels_last) inputs = inputs.contiguous(at::MemoryFormat::ChannelsLast);
    return {inputs, send(borrow(batch.targets, data.target, options_.batch_size, false))};
  }

  // The host is a step ahead of the GPU, so this runs while the previous step does.
  Tensors prepare_beside(const data::Batch& batch, c10::Stream side) const {
    const c10::Stream compute = current_stream();
    const c10::StreamGuard on_side(side);
    Tensors tensors = prepare(batch);
    c10::Event ready(at::kCUDA);
    ready.record(side);
    ready.block(compute);
    // Otherwise the allocator would give their memory to the next copy while the step still reads it.
    tensors.inputs.record_stream(compute);
    tensors.targets.record_stream(compute);
    return tensors;
  }

  FeederOptions options_;
  c10::Device device_;
  std::optional<c10::Stream> side_stream_;
  // Defined for images that arrive as bytes.
  at::Tensor scale_;
  at::Tensor offset_;
  Tensors latest_;
};

}  // namespace

std::unique_ptr<BatchFeeder> make_batch_feeder(const FeederOptions& options) {
  return std::make_unique<TorchFeeder>(options);
}

}  // namespace trawl::worker
