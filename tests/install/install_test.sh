#!/usr/bin/env bash
# Clones the last commit, installs and packages it, deletes the clone, and uses what is left.
#   bash install_test.sh [CMAKE-OPTION...]
options=("$@")
set -- /bin/false
# shellcheck source=tests/program/support.sh
source "$(dirname "$0")/../program/support.sh"
rm sample_data

quietly() { "$@" >log 2>&1 || fail "$*" "$(cat log)"; }

quietly git clone "file://$root" clone
quietly cmake -S clone -B made -G Ninja -DKLOUPE_TESTS=OFF "${options[@]}"
quietly cmake --build made --target product
quietly cmake --install made --prefix "$folder/first place"
quietly cpack --config made/CPackConfig.cmake
mv made/*.deb .
rm -rf clone made
mv "first place" prefix
dpkg-deb --extract kloupe_*.deb unpacked
prefix=$folder/prefix
library=$(dirname "$(find "$prefix" -name libkloupe.so)")
export PKG_CONFIG_PATH=$library/pkgconfig

test_the_demo_and_the_scripts_run_from_any_folder() {
    for kloupe in "$prefix/bin/kloupe" "$folder/unpacked/usr/bin/kloupe"; do
        exits 0 --demo && holds out "best k = 6"
        exits 0 -f "$("$kloupe" --samples)/clusters.kl" && holds out "best_k 6"
    done
}

# shellcheck disable=SC2046
test_parquet_works_from_the_programs_and_both_libraries() {
    for kloupe in "$prefix/bin/kloupe" "$folder/unpacked/usr/bin/kloupe"; do
        exits 0 -c 'x = generate integers shape=7; save x x.parquet overwrite=yes; load x.parquet' && holds out "7x1 table"
    done
    [ -f unpacked/usr/share/doc/kloupe/arrow/NOTICE.txt ] || [ ! -d unpacked/usr/lib/kloupe ] || fail "Arrow lacks its notice"
    quietly cc "$root/tests/install/load_parquet.c" $(pkg-config --cflags --libs kloupe)
    LD_LIBRARY_PATH=$library ./a.out || exit
    quietly cc "$root/tests/install/load_parquet.c" $(pkg-config --cflags --libs --static kloupe | sed 's/-lkloupe/-l:libkloupe.a/')
    ./a.out
}

test_man_finds_every_page() {
    for page in "$root"/man/*.[137]; do
        page=$(basename "$page")
        [ -f "unpacked/usr/share/man/man${page##*.}/$page.gz" ] || fail "the package lacks $page.gz"
        for place in "$prefix" unpacked/usr; do
            man --warnings -M "$place/share/man" "${page##*.}" "${page%.*}" >out 2>err
            holds out NAME
            [ ! -s err ] || fail "$(cat err)"
        done
    done
}

test_the_libraries_export_just_the_header() {
    grep -o 'kl_[a-z_]*(' "$prefix/include/kloupe.h" | tr -d '(' | sort >declared
    nm -j --defined-only --dynamic "$library/libkloupe.so" | sort | diff declared - || exit
    nm -j --defined-only --extern-only "$library/libkloupe.a" | sort | diff declared - || exit
    while read -r name; do holds "$prefix/share/man/man3/kloupe.3" "$name("; done <declared
    readelf -d "$library/libkloupe.so" >out && holds out "libkloupe.so.0" && lacks out readline && lacks out ncurses
}

test_the_example_builds_with_cmake() {
    for place in "$prefix" "$folder/unpacked/usr"; do
        rm -rf example
        quietly cmake -S "$place/share/kloupe/sample_data/library" -B example "-DCMAKE_PREFIX_PATH=$place"
        quietly cmake --build example
        example/choose_k >out && holds out "best k = 3" || exit
        example/choose_k_static >out && holds out "best k = 3" || exit
    done
}

# shellcheck disable=SC2046
test_the_manuals_example_builds_with_pkg_config() {
    block() { sed -n "/^\.\\\\\" example: $1\$/,/^\.EE/{/^\./d;s/\\\\-/-/g;s/\\\\e/\\\\/g;p;}" "$prefix/share/man/man3/kloupe.3"; }
    block c >votes.c
    LD_LIBRARY_PATH=$library bash -e <(block sh) >out || exit
    block output | diff - out || exit
    quietly cc -std=c99 -Wall -Wextra -Wpedantic -Werror votes.c $(pkg-config --cflags --libs --static kloupe | sed 's/-lkloupe/-l:libkloupe.a/')
    ./a.out | diff - out || exit
    echo '#include <kloupe.h>
        int main() { return kl_version()[0] != KL_VERSION[0]; }' >version.cc
    quietly c++ -Wall -Werror version.cc $(pkg-config --cflags --libs kloupe)
    LD_LIBRARY_PATH=$library ./a.out
}

test_the_package_depends_on_each_library_that_it_links() {
    dpkg-deb --field kloupe_*.deb Depends >depends && lacks depends mpi && lacks depends cuda
    for needed in $(objdump -p unpacked/usr/bin/kloupe unpacked/usr/lib/libkloupe.so | awk '$1 == "NEEDED" { print $2 }'); do
        holds depends "$(dpkg-query --search "*/$(uname -m)-linux-gnu/$needed" | sed 's/:.*//;q')"
    done
    quietly apt-get install --simulate ./*.deb
}

test_bash_completes() {
    # shellcheck source=app/package/kloupe.bash
    source "$prefix/share/bash-completion/completions/kloupe"
    offered() {
        COMP_WORDS=(kloupe "$@") COMP_CWORD=$# COMPREPLY=()
        _kloupe kloupe "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\n' "${COMPREPLY[@]}" | sort
    }
    [ "$(offered --)" = "$("$prefix/bin/kloupe" --help | grep -o -- '--[a-z-]*' | sort -u)" ] || fail "$(offered --)"
    [ "$(offered --format j)$(offered --device = g)$(offered -f s)" = jsongpu ]
}

test_zsh_completes() {
    functions=$folder/unpacked/usr/share/zsh/vendor-completions terminal=(tmux -S "$folder/tmux")
    [ -f "$prefix/share/zsh/site-functions/_kloupe" ] || fail "$(find "$prefix" -name _kloupe)"
    for option in $("$prefix/bin/kloupe" --help | grep -o -- '--[a-z-]*'); do holds "$functions/_kloupe" "$option"; done
    # shellcheck disable=SC2317
    shows() { "${terminal[@]}" capture-pane -p | grep -qF -- "$1"; }
    trap '"${terminal[@]}" kill-server' EXIT
    "${terminal[@]}" new-session -d zsh -f
    "${terminal[@]}" send-keys "fpath+=($functions); autoload compinit; compinit -u; echo ready\$?" Enter
    eventually shows ready0 && "${terminal[@]}" send-keys "kloupe --kee" Tab "--form" Tab j Tab
    eventually shows "kloupe --keep-going --format=json" || fail "$("${terminal[@]}" capture-pane -p)"
}

run_tests
