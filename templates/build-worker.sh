#!/usr/bin/env bash
# What 'trawl build-worker' runs, after the site's set-up lines, in a folder that holds the sources.
set -euo pipefail

find_torch='import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])'
torch=${TRAWL_TORCH_PREFIX:-$("$(command -v python || echo python3)" -c "$find_torch")}
# A conda environment may have Ninja and no make.
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=Ninja; fi
cmake -S source/worker -B . -DTRAWL_TORCH_PREFIX="$torch"
cmake --build . --target trawl-worker --parallel 2
