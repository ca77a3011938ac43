#!/usr/bin/env bash
# Other people's machines: drivers that are old or broken, toolkits, and mpirun's binding.
# shellcheck source=tests/program/support.sh
source "$(dirname "$0")/support.sh"

# Runs two counts that want the GPU, under a mock driver of this version that starts with this code.
count_with_driver() {
    MOCK_VERSION=$1 MOCK_INIT=$2 LD_LIBRARY_PATH=$folder \
        exits "$3" --device "$4" -c 'm = generate moves; count m block=64; count m block=64'
}

test_a_driver_that_is_old_or_broken_is_explained_once() {
    exits 0 -c devices
    ! grep -q "built without CUDA" out err || return 0
    cc -shared -fPIC "$root/tests/driver/libcuda.c" -o libcuda.so.1
    count_with_driver 11040 0 0 auto
    [ "$(grep -c "the CPU does the work: the NVIDIA driver runs CUDA 11.4" err)" = 1 ] || fail "$(cat err)"
    count_with_driver 11040 0 1 gpu && holds err "Update the driver"
    count_with_driver 99000 999 0 auto && holds err cudaErrorUnknown
}

# Makes a mock nvcc of this release in a folder. A third argument is what it says of the host compiler.
mock_nvcc() {
    mkdir -p "$1"
    printf '#!/bin/sh\necho "release %s,"; echo "%s" >&2\n' "$2" "${3:-}" >"$1/nvcc"
    chmod +x "$1/nvcc"
}

# Leaves in `out` the compiler and the architectures that the build would take, with these variables set.
find_toolkit() {
    # shellcheck disable=SC2016
    printf 'include(%s)\nmessage("${WITH_CUDA} ${CMAKE_CUDA_COMPILER} ${CMAKE_CUDA_ARCHITECTURES}.")\n' \
        "$root/kernels/cuda/toolkit.cmake" >find.cmake
    env -u CUDAARCHS -u CUDACXX "$@" cmake -P find.cmake >out 2>&1
}

test_the_build_takes_the_nvcc_that_is_named_or_first_on_the_path() {
    mock_nvcc older 12.4 && mock_nvcc newer 12.8
    find_toolkit PATH="$folder/older:$PATH" && holds out "ON $folder/older/nvcc 75-real;80-real;87-real;90."
    find_toolkit PATH="$folder/older:$PATH" CUDACXX="$folder/newer/nvcc"
    holds out "ON $folder/newer/nvcc 75-real;80-real;87-real;90;100-real;120-real."
    find_toolkit CUDACXX="$folder/absent/nvcc"
    holds out "absent/nvcc"
    mock_nvcc ancient 11.8
    find_toolkit PATH="$folder/ancient:$PATH" && lacks out nvcc
}

test_a_host_compiler_that_nvcc_refuses_is_explained() {
    mock_nvcc strict 12.0 "#error -- unsupported GNU version! gcc versions later than 12 are not supported! The nvcc flag"
    ! find_toolkit PATH="$folder/strict:$PATH" || fail "it was taken"
    holds out "later than 12" && holds out CUDAHOSTCXX
}

# Leaves in `out` what the first rank says of its devices, when mpirun has these options.
devices_under_mpirun() {
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 env -u OMP_NUM_THREADS mpirun "$@" "$kloupe-mpi" -c devices >out 2>err
}

test_a_rank_has_its_share_of_the_cores_unless_it_is_bound_on_purpose() {
    [ -x "$kloupe-mpi" ] || return 0
    local threads
    threads=$(env -u OMP_NUM_THREADS "$kloupe" -c devices 2>err | grep -o '[0-9]* thread')
    devices_under_mpirun -n 1
    holds out " $threads"
    devices_under_mpirun -n 1 --bind-to hwthread
    holds out " 1 thread"
}

run_tests
