#!/usr/bin/env bash
# Checks and measures the CUDA path: the tests on CUDA, the speeds, and what 30 seconds of training reach.
set -euo pipefail
cd "$(dirname "$0")/.."
./run eval --device cuda --flights 1 >/dev/null  # stops here without a GPU
./run test -k cuda
export PATH=$PWD/.venv-test/bin:$PATH
clearnav bench --device cuda
python benchmarks/depth.py cuda
python benchmarks/training.py cuda
for vehicles in 128 1024; do
  clearnav train --device cuda --minutes 0.5 --vehicles "$vehicles"
done
