# shellcheck shell=bash
# What the tests of the whole program share. Each is run as: bash NAME_test.sh PROGRAM
set -u
kloupe=$(readlink -f "$1")
root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export LC_ALL=C.UTF-8 HOME=$folder XDG_STATE_HOME=$folder/state INPUTRC=/dev/null
unset NO_COLOR COLUMNS
cd "$folder" || exit
ln -s "$root/sample_data" .

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Runs kloupe, which must exit with this status. Its streams are left in the files out and err.
exits() {
    "$kloupe" "${@:2}" >out 2>err
    local status=$?
    [ "$status" = "$1" ] || fail "kloupe ${*:2}: status $status, not $1" "$(cat out err)"
}

holds() { grep -qF -- "$2" "$1" || fail "$1 lacks: $2" "$(cat "$1")"; }

lacks() { ! grep -qF -- "$2" "$1" || fail "$1 has: $2" "$(cat "$1")"; }

# Waits up to 30 seconds for a command to succeed.
eventually() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.05
    done
    return 1
}

# Runs each function whose name starts with test_, in a shell of its own. ONLY narrows that start.
run_tests() {
    local name passed=0 failed=0
    for name in $(compgen -A function "test_${ONLY:-}"); do
        if ("$name" </dev/null); then
            passed=$((passed + 1))
        else
            failed=$((failed + 1))
            echo "FAILED: $name"
        fi
    done
    echo "$passed passed, $failed failed"
    [ $failed = 0 ]
}
