#!/usr/bin/env bash
# Builds the stand-ins for libcuda, libnvrtc, libcublas, libcusparse and libcusolver into OUT_DIR.
set -euo pipefail

if [ $# -ne 1 ]; then
    echo "usage: $0 OUT_DIR" >&2
    exit 2
fi
mkdir -p "$1"
out=$(realpath "$1")
objects=$(mktemp -d "$out/build.XXXXXX")
trap 'rm -rf "$objects"' EXIT
cd "$(dirname "$0")"

# Only the fibers and the arithmetic repay the time that optimizing takes.
printf '%s\n' 'cublas -O3' 'streams -O1' 'nvrtc -O0' 'fibers -O2' 'cusparse -O1' 'memory -O1' \
    'modules -O1' 'translate -O0' 'calls -O1' 'context -O0' 'objects -O1' 'cusolver -O1' |
    xargs -L1 -P"$(nproc)" sh -c 'g++ -std=c++17 -Wall -Wextra -Werror -fPIC -fcx-limited-range \
        -fcf-protection=none "$2" -c "$1.cpp" -o "$0/$1.o"' "$objects"
g++ -std=c++17 -fPIC -DDEPRECATED_ARE_GONE -c cusolver.cpp -o "$objects/future.o"

cd "$objects"
link() {
    g++ -shared -pthread -Wl,-z,nodelete,-z,defs,-Bsymbolic,-soname,"$1" -o "$@" -ldl
}
link libcuda.so.1 calls.o context.o fibers.o memory.o modules.o objects.o streams.o
link libnvrtc.so.13 nvrtc.o translate.o libcuda.so.1
link libcublas.so.13 cublas.o libcuda.so.1
link libcusparse.so.12 cusparse.o libcuda.so.1
link libcusolver.so.12 cusolver.o libcuda.so.1
link libcusolver-future.so future.o libcuda.so.1
# The name that cudarc's own loader tries first.
ln -s libcuda.so.1 libcuda.so

# Renamed into place, so that no process loads half a library.
mv lib*.so* "$out"
