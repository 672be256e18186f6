#include <ATen/ATen.h>
#include <mpi.h>

#include <array>
#include <stdexcept>

#include "worker/train/ranks/backends.h"
#include "worker/train/ranks/host_communicator.h"

namespace trawl::worker {
namespace {

// MPI has no floats of 16 bits, so they travel as integers, with a sum of our own.
template <typename Half>
void add_halves(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) static_cast<Half*>(to)[i] += static_cast<const Half*>(from)[i];
}

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error(std::string("MPI says: ") + text.data());
}

class MpiWorld {
 public:
  explicit MpiWorld(const Placement& placement) {
    int threading = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
    if (threading < MPI_THREAD_SERIALIZED) {
      throw std::runtime_error("this MPI cannot be called from a second thread; use the backend gloo");
    }
    check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    int ranks = 0;
    check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    // Under a launcher that it does not know, MPI makes each process a world of its own.
    if (ranks != placement.ranks) {
      throw std::runtime_error(
          "WORLD_SIZE is " + std::to_string(placement.ranks) + ", but MPI's is " + std::to_string(ranks) +
          "; give the workload 'launcher: mpiexec', set SLURM_MPI_TYPE for srun, or use the backend gloo");
    }
    check_mpi(MPI_Op_create(add_halves<at::Half>, /*commute=*/1, &add_float16_));
    check_mpi(MPI_Op_create(add_halves<at::BFloat16>, /*commute=*/1, &add_bfloat16_));
  }
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;
  // Profilers such as mpitrace write their files here.
  ~MpiWorld() { MPI_Finalize(); }

  void allreduce(const at::Tensor& tensor) const {
    const at::ScalarType element = tensor.scalar_type();
    MPI_Datatype type = element == at::kDouble  ? MPI_DOUBLE
                        : element == at::kFloat ? MPI_FLOAT
                                                : MPI_UINT16_T;
    MPI_Op sum = element == at::kHalf ? add_float16_ : element == at::kBFloat16 ? add_bfloat16_ : MPI_SUM;
    // A count is an int.
    for (const at::Tensor& part : tensor.view(-1).split(1 << 30)) {
      check_mpi(MPI_Allreduce(MPI_IN_PLACE, part.data_ptr(), static_cast<int>(part.numel()), type, sum,
                              MPI_COMM_WORLD));
    }
  }

 private:
  MPI_Op add_float16_ = MPI_OP_NULL;
  MPI_Op add_bfloat16_ = MPI_OP_NULL;
};

}  // namespace

std::unique_ptr<Communicator> join_by_mpi(const Placement& placement) {
  return make_host_communicator([world = std::make_shared<MpiWorld>(placement)](const at::Tensor& tensor) {
    world->allreduce(tensor);
  });
}

}  // namespace trawl::worker
