# shellcheck shell=bash
# Finding or installing LibTorch. Needs packages.sh.

wants_cuda() { [[ -n ${CONDA_OVERRIDE_CUDA-} ]] || nvidia-smi -L >/dev/null 2>&1; }

# Without importing it, which is slow and may need a GPU driver.
own_pytorch() {
  local python folder
  for python in python python3; do
    folder=$("$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])' 2>/dev/null) || continue
    if [[ -e $folder/lib/libtorch.so && -d $folder/include/torch ]] && { [[ -e $folder/lib/libc10_cuda.so ]] || ! wants_cuda; }; then
      echo "$folder"
      return
    fi
  done
  return 1
}

# Prints its folder: $TRAWL_TORCH_PREFIX, the user's own PyTorch, conda-forge's, or as a last resort Debian's.
ensure_libtorch() {
  if [[ -n ${TRAWL_TORCH_PREFIX-} ]]; then
    echo "$TRAWL_TORCH_PREFIX"
  elif own_pytorch; then
    return
  # The solver would prefer a newer build that has no CUDA.
  elif wants_cuda && ensure_conda_packages libtorch-cuda 'libtorch=*=cuda*' cuda-cudart-dev cuda-crt libcublas-dev \
    libcusparse-dev libcusolver-dev libnvjpeg-dev nccl; then
    echo "${environments:?}/libtorch-cuda"
  # An environment of its own: beside other packages, it resolves to an older release.
  elif ensure_conda_packages libtorch 'libtorch>=2'; then
    echo "${environments:?}/libtorch"
  elif ensure_debian_packages libtorch-dev libopenblas0-openmp; then
    say "using Debian's LibTorch, which is old and has no CUDA; for a newer one, install PyTorch or micromamba"
    echo /usr
  elif conda_program >/dev/null; then
    die "LibTorch could not be installed from conda-forge; activate an environment that has PyTorch, and try again"
  else
    explain_how_to_get_conda "The built-in worker needs LibTorch, and your Python has no PyTorch."
  fi
}

# Prints the path of a Python with the libraries of the examples, for the tests. Only conda-forge has them all.
ensure_test_python() {
  ensure_conda_packages test-python 'python=3.12' 'pytorch=*=cpu*' torchvision lightning hydra-core transformers \
    accelerate datasets torchdata webdataset pytest pip && echo "${environments:?}/test-python/bin/python"
}

# JAX would hold the other environment to an older PyTorch.
ensure_test_jax() {
  ensure_conda_packages test-jax 'python=3.12' 'pytorch=*=cpu*' jax 'jaxlib=*=cpu*' &&
    echo "${environments:?}/test-jax/bin/python"
}

# For the example that compares runtimes.
ensure_test_onnx() {
  ensure_conda_packages test-onnx 'python=3.12' 'pytorch=*=cpu*' onnx 'onnxruntime=*=*cpu*' &&
    echo "${environments:?}/test-onnx/bin/python"
}
