#!/usr/bin/env bash
# The command line, exit statuses, pipes, and the example scripts.
# shellcheck source=tests/program/support.sh
source "$(dirname "$0")/support.sh"

test_bad_usage_exits_with_2() {
    exits 2 --fromat json && holds err "Did you mean --format?"
    exits 2 --format xml && holds err "table, csv, json"
    exits 2 --threads 0
    exits 2 --device tpu
    exits 2 -D novalue
    exits 2 -c && holds err "needs a value"
    exits 0 --help && holds out "Usage:"
    exits 0 --version && holds out "kloupe 0."
}

test_files_commands_and_scripts_run_in_order() {
    printf '1\n1\n2\n' >"my data.csv"
    echo "show \$WHAT" >show.kl
    exits 0 --quiet --format csv -c 'r = count my_data' "my data.csv" -D WHAT=r.count -f show.kl -c 'show r.total'
    [ "$(cat out)" = $'2\n1\n3' ] || fail "$(cat out)"
}

test_a_failure_exits_with_1_and_says_where() {
    printf 'list\nnonsense\nx = generate moves\n' >bad.kl
    exits 1 -f bad.kl && holds err "bad.kl:2: " && lacks out "x:"
    exits 1 --keep-going -f bad.kl && holds out "x: 100000 int32"
    exits 1 <bad.kl && holds err "stdin:2: "
    exits 1 -f absent.kl && holds err "absent.kl"
    exits 1 absent.csv -c list
    exits 1 bad.kl && holds err "kloupe -f bad.kl"
    exits 1 sweep points.h5 && holds err "kloupe -c 'sweep"
    exits 0 -c 'quit; nonsense'
    "$kloupe" -c help >/dev/full 2>err && fail "a full disk went unnoticed"
    holds err "standard output"
}

test_asking_for_an_absent_gpu_is_an_error() {
    export CUDA_VISIBLE_DEVICES=-1
    exits 1 --device gpu -c 'generate moves; count ans' && holds err "device=cpu"
    exits 1 -c 'set device=gpu:7'
    exits 0 --format json -c 'generate moves; count ans strategy=auto' && holds out '"device":"cpu"'
}

test_piped_commands_and_data_are_read() {
    printf 'x = generate \\\n moves n=5\nshow "x\n"\n' | exits 1 -f - || exit
    holds out "x: 5 int32" && holds err "stdin:3: "
    printf 'a,b\n1,2\n' | exits 0 -c 'load -' || exit
    holds out "1x2 table"
}

test_a_history_keeps_a_file_name_that_is_not_utf8() {
    printf 'né\n1\n' >$'caf\xe9 1.csv'
    exits 0 -D $'FILE=caf\xe9 1.csv' -c "t = load \$FILE header=yes; count t.né; history out=bytes.kl"
    exits 0 -f bytes.kl && holds out "total 1"
}

test_a_pipe_is_as_wide_as_columns_says() {
    local pair
    for pair in 50:50 160:160 :100 wide:100 -3:100 1:20 99999999999999999999:1000; do
        COLUMNS=${pair%:*} exits 0 --quiet --ascii -c 'generate moves; count ans; plot'
        [ "$(wc -L <out)" = "${pair#*:}" ] || fail "$pair" "$(cat out)"
    done
    COLUMNS=50 exits 0 -c 'generate integers shape=2x99; show ans'
    [ "$(wc -L <out)" -le 50 ] || fail "$(cat out)"
    COLUMNS=80 exits 0 -c help
    [ "$(wc -L <out)" -lt 80 ] || fail "$(cat out)"
}

test_a_closed_pipe_ends_it_quietly() {
    "$kloupe" --format csv -c 'generate moves n=1e6; show ans' 2>err | head -1 >out
    if [ "$(wc -l <out)" != 1 ] || [ -s err ]; then fail "$(cat out err)"; fi
}

test_ctrl_c_exits_with_130() {
    set -m # or the shell would have the job ignore the signal
    "$kloupe" --keep-going --device cpu -c 'm = generate integers shape=4096x4096
        bench runs=1000 count m strategy=per-value-naive; list' >out 2>err &
    eventually grep -q 'm: ' out || fail "it did not start"
    kill -INT $!
    wait $!
    [ $? = 130 ] || fail "$(cat out err)"
    holds err "cancelled" && lacks out "names"
}

test_the_demo_plays_without_escape_codes() {
    exits 0 --demo
    holds out "best k = 6" && holds out "total 67,108,864" && holds out "kernel" && lacks out $'\e' && lacks err $'\e'
    LC_ALL=C exits 0 -c 'generate blobs; sweep ans; plot' && lacks out "│"
}

test_the_samples_are_found_from_any_folder() {
    mkdir -p far/away && cd far/away || exit
    exits 0 --samples && cmp "$(cat out)/demo.kl" "$root/sample_data/demo.kl"
    exits 0 -c "load \$SAMPLES/customers.csv; select customers where=spend>8000" && holds out "x6 table"
    exits 1 -D SAMPLES=mine -c "load \$SAMPLES/customers.csv" && holds err "mine/customers.csv"
    cp "$kloupe" alone
    kloupe=./alone exits 1 --demo && holds err "cmake --install"
}

test_the_examples_run() {
    exits 0 -f sample_data/clusters.kl && holds out "best_k 6"
    [ "$(sed -n 's/^found: //p' out)" = "$(sed -n 's/^known: //p' out)" ] || fail "the fit is not the known one"
    exits 0 -f sample_data/customers.kl && holds out "best k = 3" && holds out "big spender      0    12   78"
    holds clustered_customers.csv "member,joined,plan,visits,spend,segment" && holds customers_report.html "Member segments"
    exits 0 -f sample_data/paraphrase.kl && holds out "physician" && holds out "accuracy"
    exits 0 -f sample_data/transitions.kl && holds out "total 99,999" && holds out "best_order 2"
    holds out "chance of each state after 0, 1"
    exits 0 -f sample_data/strategies.kl -D SIZE=128 && holds out "agrees yes"
    exits 0 -f sample_data/transfers.kl -D N=1e5 && holds out "block=1024" && holds out "agrees yes"
}

test_the_reference_is_current_and_its_examples_run() {
    exits 0 --reference
    cmp -s out "$root/man/kloupe-commands.7" || fail "Run: build/kloupe --reference >man/kloupe-commands.7"
    sed -n '/^Example:$/{n;s/^\.B //;s/\\-/-/g;p;}' out >examples.kl
    mkdir elsewhere && cd elsewhere || exit
    exits 0 -c "x = generate blobs; s = sweep x; v = load \$SAMPLES/words.bin; d = load \$SAMPLES/news.csv column=text" \
        -f <(sed 's/n=1e5 d=8/n=1e3 d=8/; s/1024x1024/64x64/' ../examples.kl)
    holds out "saved analysis.kl"
}

run_tests
