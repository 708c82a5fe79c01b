#!/bin/sh
# Fuzzes the CPU device's PTX translator and interpreter, under ASan and UBSan.
# Usage: tests/fuzz/run.sh [seconds] [more libFuzzer options, or folders of PTX to start from]
# Needs clang and its runtime (on Debian, libclang-rt-dev). Findings land in build/fuzz/.
set -eu
cd "$(dirname "$0")/../.."
seconds=${1:-60}
[ $# -eq 0 ] || shift
out=build/fuzz
mkdir -p $out/corpus

# shellcheck disable=SC2046
${CLANG:-clang} -std=gnu11 -O1 -g -ffp-contract=off -pthread -Icsrc \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    tests/fuzz/fuzz_ptx.c csrc/core/status.c $(find csrc/cpu -name '*.c') -lm -o $out/fuzz_ptx

# The words that the translator knows are all among its strings.
grep -hv '^#include' csrc/cpu/ptx/*.c csrc/cpu/program.h | grep -o '"[^"]*"' |
    grep -oE '[%A-Za-z_][A-Za-z0-9_:]+' | sort -u | sed 's/.*/"&"\n".&"/' >$out/words

GPUKERN_CPU_THREADS=1 $out/fuzz_ptx -max_total_time="$seconds" -timeout=20 -max_len=8192 \
    -close_fd_mask=1 -dict=$out/words -artifact_prefix=$out/ $out/corpus tests/fuzz/seeds "$@"
