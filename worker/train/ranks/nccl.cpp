// NCCL's own API, because the layout of c10d's ProcessGroupNCCL depends on how LibTorch was configured.
#include <c10/core/StreamGuard.h>
#include <dlfcn.h>
#include <nccl.h>

#include <cstring>
#include <deque>
#include <exception>
#include <stdexcept>
#include <utility>

#include "worker/base/torch_compat.h"
#include "worker/train/ranks/backends.h"
#include "worker/train/ranks/rendezvous.h"
#include "worker/train/streams.h"

namespace trawl::worker {
namespace {

// From the NCCL that LibTorch has loaded. Linking to one could bring in a second.
void* nccl_function(const char* name) {
  static void* const library = dlopen("libnccl.so.2", RTLD_LAZY);
  void* function = dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
  if (function != nullptr) return function;
  throw std::runtime_error(std::string("there is no libnccl.so.2 with ") + name +
                           "; load NCCL's module in the site's setup");
}

#define TRAWL_NCCL(name) reinterpret_cast<decltype(&(name))>(nccl_function(#name))

void check_nccl(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw std::runtime_error(std::string("NCCL says: ") + TRAWL_NCCL(ncclGetErrorString)(result) +
                           "; set NCCL_DEBUG=WARN for the cause");
}

ncclDataType_t nccl_type_of(at::ScalarType type) {
  if (type == at::kHalf) return ncclFloat16;
  if (type == at::kBFloat16) return ncclBfloat16;
  return type == at::kDouble ? ncclFloat64 : ncclFloat32;
}

ncclUniqueId shared_nccl_id(c10d::Store& store, int rank) {
  const std::string key = "trawl/nccl";
  ncclUniqueId id{};
  if (rank == 0) {
    check_nccl(TRAWL_NCCL(ncclGetUniqueId)(&id));
    store.set(key, std::vector<std::uint8_t>(std::begin(id.internal), std::end(id.internal)));
  } else {
    const std::vector<std::uint8_t> bytes = store.get(key);
    std::memcpy(id.internal, bytes.data(), std::min(bytes.size(), sizeof id.internal));
  }
  return id;
}

class NcclCommunicator : public Communicator {
 public:
  explicit NcclCommunicator(const Placement& placement) {
    const c10::intrusive_ptr<c10d::Store> store = open_rendezvous(placement);
    // It returns once every rank has called it, so none needs the store after that.
    check_nccl(TRAWL_NCCL(ncclCommInitRank)(&group_, placement.ranks, shared_nccl_id(*store, placement.rank),
                                            placement.rank));
  }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  // Destroying waits for the other ranks, which know nothing of this one's error.
  ~NcclCommunicator() override { (std::uncaught_exceptions() > 0 ? abort_ : destroy_)(group_); }

  void start_sum(const at::Tensor& tensor) override {
    c10::Event written(at::kCUDA);
    written.record(current_stream());
    written.block(stream_);
    TimedSum& sum = started_.emplace_back(TimedSum{static_cast<std::int64_t>(tensor.nbytes())});
    sum.start.record(stream_);
    launch(tensor);
    sum.end.record(stream_);
  }

  void end_round() override {
    if (!started_.empty()) started_.back().end.block(current_stream());
    rounds_.push_back(std::exchange(started_, {}));
  }

  std::vector<Transfer> take_round() override {
    std::vector<Transfer> transfers;
    for (const TimedSum& sum : rounds_.front()) {
      compat::synchronize(sum.end);
      if (const auto seconds = compat::seconds_between(sum.start, sum.end))
        transfers.push_back({sum.bytes, *seconds});
    }
    rounds_.pop_front();
    return transfers;
  }

  std::vector<double> sum_numbers(std::vector<double> numbers) override {
    // On this stream, the copies wait for earlier sums and for no computation.
    const c10::StreamGuard beside(stream_);
    const at::Tensor on_host = at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kDouble);
    const at::Tensor on_gpu = on_host.to(stream_.device());
    launch(on_gpu);
    on_host.copy_(on_gpu);
    return numbers;
  }

 private:
  struct TimedSum {
    std::int64_t bytes = 0;
    c10::Event start{at::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
    c10::Event end{at::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
  };

  void launch(const at::Tensor& tensor) const {
    const c10::StreamGuard beside(stream_);
    check_nccl(allreduce_(tensor.data_ptr(), tensor.data_ptr(), tensor.numel(),
                          nccl_type_of(tensor.scalar_type()), ncclSum, group_,
                          static_cast<cudaStream_t>(compat::current_cuda_stream())));
  }

  decltype(&ncclAllReduce) allreduce_ = TRAWL_NCCL(ncclAllReduce);
  decltype(&ncclCommDestroy) destroy_ = TRAWL_NCCL(ncclCommDestroy);
  decltype(&ncclCommAbort) abort_ = TRAWL_NCCL(ncclCommAbort);
  // Urgent, so that a sum does not queue behind the backward pass that it should overlap.
  c10::Stream stream_ = another_stream(true);
  ncclComm_t group_ = nullptr;
  std::vector<TimedSum> started_;
  std::deque<std::vector<TimedSum>> rounds_;
};

#undef TRAWL_NCCL

}  // namespace

std::unique_ptr<Communicator> join_by_nccl(const Placement& placement) {
  return std::make_unique<NcclCommunicator>(placement);
}

}  // namespace trawl::worker
