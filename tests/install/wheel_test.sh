#!/usr/bin/env bash
# Makes a wheel of the last commit, for the CPU, deletes the clone, and uses the wheel in a new environment.
set -- /bin/false
# shellcheck source=tests/program/support.sh
source "$(dirname "$0")/../program/support.sh"
rm sample_data

quietly() { "$@" >log 2>&1 || fail "$*" "$(cat log)"; }

quietly git clone "file://$root" clone
ln -s "$root/build-python" clone/
quietly python3 -m venv fresh
PKG_CONFIG_LIBDIR=/nowhere pip wheel --no-deps --no-build-isolation ./clone >without_libraries 2>&1
SKBUILD_CMAKE_DEFINE='KLOUPE_CUDA=OFF;KLOUPE_AVX=OFF' SKBUILD_CMAKE_BUILD_TYPE=None quietly clone/run wheel
mv clone/build/*.whl .
rm -rf clone
quietly fresh/bin/pip install ./*.whl

test_missing_packages_are_named() {
    holds without_libraries "apt-get install libhdf5-dev zlib1g-dev" && lacks without_libraries libreadline-dev
}

test_the_wheel_works_with_no_library_of_the_systems() {
    fresh/bin/python - >loaded <<'END' || exit
import kloupe, pyarrow.parquet
x = kloupe.generate_blobs(k=4)
for name in "x.h5", "x.parquet":
    kloupe.save(x, name)
    assert kloupe.sweep(kloupe.load(name), k=range(2, 7)).best_k == 4
assert pyarrow.parquet.read_table("x.parquet").shape == x.shape
print(open("/proc/self/maps").read())
END
    holds loaded kloupe.libs/libhdf5
    ! grep -E 'lib(hdf5|matio|zip|gomp|jansson|utf8proc|deflate|lzf|parquet)' loaded | grep -v /fresh/ || exit
    find fresh -path '*/kloupe*' >files && lacks files readline && lacks files ncurses
    holds files _commands.pyi && holds files py.typed
}

run_tests
