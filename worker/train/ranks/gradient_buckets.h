// Sums the ranks' gradients while the backward pass still runs. c10d's Reducer does this for Python, but its
// constructor changes from release to release, and it cannot time its transfers.
#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <memory>
#include <vector>

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

// Gives every rank the weights of rank 0. Throws if their models differ in size.
void share_weights(const std::vector<at::Tensor>& weights, Communicator& communicator,
                   const Placement& placement);

class GradientBuckets {
 public:
  // Gradients travel as `type`. A bucket is closed once it holds `bucket_bytes`.
  GradientBuckets(const std::vector<at::Tensor>& parameters, Communicator& communicator,
                  std::int64_t bucket_bytes, at::ScalarType type);
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;

  // Starts the sum of each bucket as soon as `backward` has filled it. The first call overlaps nothing: it
  // learns the order in which gradients arrive.
  void sum_during(const std::function<void()>& backward);
  // Once the round has ended, makes the sums the parameters' gradients.
  void deliver();

 private:
  struct Slot {
    at::Tensor parameter;
    // Autograd's node that writes the gradient. It would drop the hook if nobody held on to it.
    std::shared_ptr<void> accumulator;
    // The parameter's part of its bucket, with the parameter's strides.
    at::Tensor place;
    std::size_t bucket = 0;
    bool filled = false;
  };

  struct Bucket {
    at::Tensor values;
    std::size_t slots = 0;
    std::size_t filled = 0;
  };

  void gradient_arrived(std::size_t slot);
  std::vector<std::size_t> agreed_order();
  void lay_out();
  void add_bucket(const std::vector<std::size_t>& slots, std::int64_t elements);
  void fill(Slot& slot);

  Communicator& communicator_;
  std::int64_t bucket_bytes_;
  at::ScalarType type_;
  std::vector<Slot> slots_;
  std::vector<Bucket> buckets_;
  std::vector<std::size_t> first_arrivals_;
  bool summing_ = false;
  std::size_t buckets_started_ = 0;
};

}  // namespace trawl::worker
