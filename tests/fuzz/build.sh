#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds $OUT/qhca-fuzz-TARGET for each target. docs/fuzzing.md lists the variables.
# shellcheck disable=SC2089,SC2090 # Meson reads the quotes in CFLAGS
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
: "${OUT:=$root/build/fuzz/default}"
: "${CC:=clang}"
: "${CXX:=clang++}"
: "${LIB_FUZZING_ENGINE:=-fsanitize=fuzzer}"
if [ -z "${CFLAGS:-}" ]; then
    CFLAGS="-O2 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all"
    CFLAGS="$CFLAGS -fsanitize=address,undefined,fuzzer-no-link"
    # Inputs are choices, so the values that the card compares are of no use.
    CFLAGS="$CFLAGS -fno-sanitize-coverage=stack-depth,trace-cmp"
    CFLAGS="$CFLAGS \"-fsanitize-coverage-allowlist=$root/tests/fuzz/feedback.txt\""
    : "${CXXFLAGS:=-fsanitize=address,undefined}"
fi
: "${CXXFLAGS:=$CFLAGS}"
objects=${WORK:-$OUT}/objects
program=$OUT/qhca-fuzz
export CC CFLAGS

# Meson reads the compiler and its flags only once.
settings="$root $CC $CFLAGS $CXX $CXXFLAGS $LIB_FUZZING_ENGINE"
if [ "$(cat "$objects/settings" 2>/dev/null)" != "$settings" ]; then
    rm -rf "$objects" "$program"
    meson setup --buildtype=plain -Dmachines=disabled -Db_staticpic=false -Db_pie=true \
        "$objects" "$root"
    echo "$settings" >"$objects/settings"
fi
ninja -C "$objects" ${JOBS:+-j "$JOBS"} hw/libqhca-hca.a tests/fuzz/libqhca-fuzz.a

set -- "$objects/tests/fuzz/libqhca-fuzz.a" "$objects/hw/libqhca-hca.a"
if [ ! -e "$program" ] || [ -n "$(find "$@" -newer "$program")" ]; then
    mkdir -p "$OUT"
    # shellcheck disable=SC2046,SC2086 # these hold lists of words
    $CXX $CXXFLAGS -o "$program" -Wl,--whole-archive "$1" -Wl,--no-whole-archive "$2" \
        $LIB_FUZZING_ENGINE $(xargs pkg-config --libs <"$objects/tests/fuzz/packages") \
        $(cat "$objects/tests/fuzz/libraries")
fi

# The program takes its target from its name.
for target in $(QHCA_FUZZ_LIST=1 "$program"); do
    ln -f "$program" "$program-$target"
done
