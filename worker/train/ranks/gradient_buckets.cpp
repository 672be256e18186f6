#include "worker/train/ranks/gradient_buckets.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace trawl::worker {
namespace {

class AfterAccumulation : public torch::autograd::FunctionPostHook {
 public:
  using Tensors = torch::autograd::variable_list;

  explicit AfterAccumulation(std::function<void()> action) : action_(std::move(action)) {}

  Tensors operator()(const Tensors& outputs, const Tensors& /*inputs*/) override {
    action_();
    return outputs;
  }

 private:
  std::function<void()> action_;
};

void require_equal_models(const std::vector<at::Tensor>& weights, Communicator& communicator, int ranks) {
  std::int64_t count = 0;
  for (const at::Tensor& weight : weights) count += weight.numel();
  if (communicator.sum_numbers({static_cast<double>(count)})[0] == static_cast<double>(count * ranks)) return;
  throw std::runtime_error("this rank's model has " + std::to_string(count) +
                           " weights, and another's does not; check that all nodes see the same data set");
}

}  // namespace

// The seed is the same everywhere, but what is drawn from it depends on the kind of CPU.
void share_weights(const std::vector<at::Tensor>& weights, Communicator& communicator,
                   const Placement& placement) {
  require_equal_models(weights, communicator, placement.ranks);
  const at::NoGradGuard no_grad;
  for (const at::Tensor& weight : weights) {
    // A sum to which the others add nothing is a broadcast.
    const at::Tensor values = at::zeros({weight.numel()}, weight.options().dtype(at::kFloat));
    if (placement.rank == 0) values.view(weight.sizes()).copy_(weight);
    communicator.start_sum(values);
    communicator.end_round();
    communicator.take_round();
    weight.copy_(values.view(weight.sizes()));
  }
}

GradientBuckets::GradientBuckets(const std::vector<at::Tensor>& parameters, Communicator& communicator,
                                 std::int64_t bucket_bytes, at::ScalarType type)
    : communicator_(communicator), bucket_bytes_(bucket_bytes), type_(type) {
  for (const at::Tensor& parameter : parameters) {
    // The kind of pointer depends on the release.
    auto node = torch::autograd::impl::grad_accumulator(parameter);
    node->add_post_hook(
        std::make_unique<AfterAccumulation>([this, slot = slots_.size()] { gradient_arrived(slot); }));
    slots_.push_back({parameter, std::make_shared<decltype(node)>(node)});
  }
}

void GradientBuckets::sum_during(const std::function<void()>& backward) {
  summing_ = true;
  backward();
  summing_ = false;
  if (buckets_.empty()) lay_out();
  for (Slot& slot : slots_) {
    if (!slot.filled) fill(slot);
    slot.filled = false;
  }
  for (Bucket& bucket : buckets_) bucket.filled = 0;
  buckets_started_ = 0;
}

void GradientBuckets::deliver() {
  for (Slot& slot : slots_) {
    at::Tensor& gradient = slot.parameter.mutable_grad();
    if (!gradient.is_same(slot.place)) gradient.copy_(slot.place);
  }
}

void GradientBuckets::gradient_arrived(std::size_t slot) {
  if (!summing_) return;
  if (buckets_.empty()) {
    first_arrivals_.push_back(slot);
  } else {
    fill(slots_[slot]);
  }
}

// By the mean place over the ranks, which may differ if the data steers the model. Parameters that got no
// gradient come last, where they hold up no other.
std::vector<std::size_t> GradientBuckets::agreed_order() {
  std::vector<double> places(slots_.size(), static_cast<double>(slots_.size()));
  for (std::size_t place = 0; place < first_arrivals_.size(); ++place) {
    places[first_arrivals_[place]] = static_cast<double>(place);
  }
  places = communicator_.sum_numbers(places);
  std::vector<std::size_t> order(slots_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t slot) { return places[slot]; });
  return order;
}

void GradientBuckets::lay_out() {
  std::vector<std::size_t> members;
  std::int64_t elements = 0;
  for (const std::size_t slot : agreed_order()) {
    members.push_back(slot);
    elements += slots_[slot].parameter.numel();
    if (elements * static_cast<std::int64_t>(c10::elementSize(type_)) >= bucket_bytes_) {
      add_bucket(std::exchange(members, {}), std::exchange(elements, 0));
    }
  }
  if (!members.empty()) add_bucket(members, elements);
}

void GradientBuckets::add_bucket(const std::vector<std::size_t>& slots, std::int64_t elements) {
  const at::Tensor values = at::empty({elements}, slots_.front().parameter.options().dtype(type_));
  std::int64_t offset = 0;
  for (const std::size_t index : slots) {
    Slot& slot = slots_[index];
    const at::Tensor& shape = slot.parameter;
    // Fused optimizers need a gradient to be laid out as its parameter is, such as channels last.
    slot.place = shape.is_non_overlapping_and_dense()
                     ? values.as_strided(shape.sizes(), shape.strides(), offset)
                     : values.narrow(0, offset, shape.numel()).view(shape.sizes());
    slot.bucket = buckets_.size();
    offset += shape.numel();
  }
  buckets_.push_back({values, slots.size()});
}

void GradientBuckets::fill(Slot& slot) {
  at::Tensor& gradient = slot.parameter.mutable_grad();
  // Another rank may have used a parameter that this one did not.
  if (!gradient.defined()) gradient = at::zeros_like(slot.parameter);
  if (!gradient.is_same(slot.place)) slot.place.copy_(gradient);
  // The sum then arrives where the optimizer reads it, and the first copy is freed.
  if (gradient.scalar_type() == type_) gradient = slot.place;
  slot.filled = true;
  ++buckets_[slot.bucket].filled;
  // In the same order on every rank, whichever bucket fills first.
  for (; buckets_started_ < buckets_.size(); ++buckets_started_) {
    const Bucket& next = buckets_[buckets_started_];
    if (next.filled < next.slots) break;
    communicator_.start_sum(next.values);
  }
}

}  // namespace trawl::worker
