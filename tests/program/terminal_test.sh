#!/usr/bin/env bash
# Drives the workbench and the line prompt in tmux, from a shell with job control.
# shellcheck source=tests/program/support.sh
source "$(dirname "$0")/support.sh"

LONG_JOB='bench runs=9999 count m strategy=per-value-naive'

terminal() { command tmux -u -f /dev/null -S "$folder/tmux-$test_id" "$@"; }

screen() { terminal capture-pane -p "$@"; }

shows() { screen | grep -F -- "$1" >/dev/null; }

hides() { ! shows "$1"; }

sees() { eventually shows "$1" || fail "the screen lacks: $1" "$(screen)"; }

loses() { eventually hides "$1" || fail "the screen still has: $1" "$(screen)"; }

press() { terminal send-keys "$@"; }

type_in() { terminal send-keys -l -- "$1"; }

enter() { type_in "$1" && press Enter; }

resize() { terminal resize-window -x "$1" -y "$2"; }

asks() { [ "$(terminal display-message -p "$1")" = "$2" ]; }

reports() { eventually asks "$1" "$2" || fail "$1 is $(terminal display-message -p "$1"), not $2" "$(screen)"; }

# The line that the cursor is on is exactly this.
cursor_line_is() { [ "$(screen | sed -n "$(($(terminal display-message -p '#{cursor_y}') + 1))p")" = "$1" ]; }

prompts() { eventually cursor_line_is "$1" || fail "the prompt is not: $1" "$(screen)"; }

open_shell() {
    test_id=$BASHPID
    trap 'terminal kill-server 2>/dev/null; lacks /dev/stdin Sanitizer < <(cat "$folder"/sanitizer.* 2>/dev/null)' EXIT
    export ASAN_OPTIONS=log_path=$folder/sanitizer UBSAN_OPTIONS=log_path=$folder/sanitizer
    export TSAN_OPTIONS="log_path=$folder/sanitizer ignore_noninstrumented_modules=1"
    terminal new-session -d -x 80 -y 24 "TERM=tmux-256color PS1='shell% ' bash --norc"
    terminal set-option status off
    resize 80 24
    sees "shell%"
}

# Starts kloupe in the shell. Arguments that hold = before the first option are its environment.
start() {
    local environment=()
    while [[ ${1:-} == [A-Z]*=* ]]; do environment+=("$1") && shift; done
    enter "${environment[*]} sh -c 'echo \$\$ >pid; exec \"\$@\"' - $kloupe --device cpu $*"
    sees "kloupe>"
    pid=$(cat pid)
}

open_workbench() { open_shell && start "$@"; }

start_long_job() {
    enter "m = generate integers shape=512x512"
    enter "$LONG_JOB"
    sees "timing: so far"
}

shell_is_back() {
    reports '#{alternate_on}' 0
    enter "echo \"status=\$? \$(stty -a | grep -oE -- '-?(icanon|echo)\\>' | xargs)\""
    sees "status=$1 icanon echo"
}

test_the_panes_follow_the_work() {
    open_workbench
    sees "Three commands to try" && sees "CPU, " && sees "F2 enlarge"
    enter "x = generate blobs k=4" && enter "s = sweep x k=2..6 replicates=4"
    sees "silhouette (sqeuclidean) by k" && sees "best k = 4" && sees "x 10000x2 float32" && sees "timing: sweep"
    enter "plot s" && enter "histogram x" && sees "histogram of 20,000 values" && sees " 3/3 "
    press F3 && sees "best k = 4"
    press F4 && sees "histogram of 20,000 values"
    press F2 && loses "timing: "
    press F2 && loses "histogram of"
    press F2 && sees "timing: histogram"
    enter "describe x by=s.labels" && sees "kloupe> describe x" && loses "timing: "
    enter help && sees "more below" && sees "kloupe> help" && sees "List what a file holds"
    press PPage PPage PPage PPage PPage PPage && sees "kloupe> x = generate blobs"
    press NPage NPage NPage NPage NPage NPage NPage && sees "help phases"
    press C-d && shell_is_back 0
}

test_the_main_pane_pages_through_a_table() {
    { echo "id,kind,Body Mass,last" && seq 0 999 | sed 's/.*/&,k&,2&,/'; } >long.csv
    open_workbench
    enter "t = load long.csv" && sees "t: 1,000 rows, 4 columns" && sees "int64   0% NA" && sees "F7 F8 columns"
    press F6 && sees "k13 " && loses "k6 "
    press S-F6 && sees "k999 "
    press F8 F8 F8 && sees "from column 3" && sees "100% NA"
    press F7 F7 S-F5 && sees "k6 "
    # shellcheck disable=SC2016 # the backquotes are kloupe's
    type_in $'calc "1 + sq\tt.Bo\t' && prompts 'kloupe> calc "1 + sqrt(t.`Body Mass`'
    enter ')"' && sees "ans: 1,000 rows, 1 column"
    type_in $'u = derive t twice=2*la\t' && prompts "kloupe> u = derive t twice=2*last"
    press C-u && type_in $'select t if="ki\t' && prompts 'kloupe> select t if="kind'
    press C-u && enter "drop t" && press F3 && sees "t, since dropped or replaced"
    enter "m = generate moves states=4; transitions m order=3" && sees "rows 1-8 of 64"
    press F6 && sees "rows 9-16 of 64"
}

test_the_demo_leaves_the_user_at_the_prompt() {
    open_workbench --demo
    enter "list" # which also ends the tour's pauses
    sees "s      result"
    press F3 F4 && sees "best 3 matches"
    press F3 F3 F3 && sees "3 clusters in 900 rows"
    press F3 F3 F3 F3 && sees "best k = 6"
}

test_scripts_leave_their_values_and_plots() {
    open_workbench -c "'generate moves; transitions ans'" -i
    sees "chance of each next state" && sees "ans transitions"
}

# Lets a stepped job go on until three of its partial results have looked different.
count_frames() {
    local frames
    enter "$1"
    sees " so far ─╮"
    for _ in $(seq 300); do
        shows " so far ─╮" || break
        screen -S 1 -E 11 | cut -c 1-100 | sed 's/││.*//; s/╮╭.*//; s/│[╭╰].*//' | md5sum >>"frames-$2"
        frames=$(sort -u "frames-$2" | wc -l)
        [ "$frames" -lt 3 ] || break
        printf . >&3
        sleep 0.15
    done
    [ "$frames" -ge 3 ] || fail "only $frames frames of: $1" "$(screen)"
    press C-c
    eventually eval 'printf . >&3; sleep 0.2; hides " so far ─╮"' || fail "it was not cancelled" "$(screen)"
}

test_partial_results_are_drawn_as_they_come() {
    open_shell
    mkfifo step && exec 3<>step
    start KLOUPE_STEP=step KLOUPE_BLOCK_ROWS=2000
    enter "x = generate blobs n=4000 k=6; m = generate integers shape=200x200 range=0..99"
    count_frames "sweep x k=2..12" sweep
    count_frames "count m range=0..99" count
}

test_ctrl_c_cancels_a_job_or_clears_the_line() {
    open_workbench
    start_long_job
    enter "never = generate moves" && sees "(+1 waiting)"
    type_in "half typed" && prompts "kloupe> half typed"
    press C-c && sees "cancelled"
    loses "waiting" && prompts "kloupe> half typed"
    eventually eval 'press C-c; sleep 0.1; cursor_line_is "kloupe>"' || fail "the line was not cleared"
    enter "count m top=1" && sees "total 262,144"
    hides never || fail "a waiting command ran"
}

test_it_survives_resizing() {
    open_workbench
    enter "generate blobs; sweep ans" && sees "best k"
    resize 160 48 && reports '#{cursor_y}' 46
    resize 10 3 && reports '#{cursor_y}' 2
    type_in "list" && prompts "st" # the row of the wrapped line that the cursor is on
    resize 1 1 && resize 40 9 && sees "best k" && prompts "kloupe> list"
    resize 80 24 && press C-u && start_long_job
    resize 120 30 && reports '#{cursor_y}' 28 && sees "timing: so far"
}

test_it_survives_suspension() {
    open_workbench
    type_in "show ke" && prompts "kloupe> show ke"
    press C-z && sees "Stopped" && shell_is_back 148
    resize 100 30
    enter fg && reports '#{cursor_y}' 28 && prompts "kloupe> show ke"
    type_in "pt" && prompts "kloupe> show kept"
}

test_long_lines_and_wide_characters_keep_the_cursor_right() {
    open_workbench
    type_in "$(printf 'x%.0s' $(seq 2000))end" && reports '#{cursor_x}' 11
    press C-a && reports '#{cursor_x}' 8 && sees "kloupe> xxx"
    press C-k && type_in $'日本e\xcc\x81!' && reports '#{cursor_x}' 14 && sees $'日本e\xcc\x81!'
    press Left Left Left && reports '#{cursor_x}' 10
}

test_a_paste_runs_line_by_line() {
    open_workbench
    for i in $(seq 200); do echo "v$i = generate moves n=$i"; done | sed '100s/.*/nonsense/' >pasted
    terminal load-buffer pasted && terminal paste-buffer -p
    sees "v200 = generate" && press Enter
    sees "v200: 200 int32"
    enter "drop all"
    terminal paste-buffer # as a terminal that does not mark pastes would send it
    enter "history out=all.kl" && sees "saved all.kl"
    [ "$(grep -c generate all.kl)" = 398 ] || fail "$(cat all.kl)"
}

test_tab_completes_everything() {
    printf '"Body Mass",kind\n1,a\n' >"my table.csv"
    open_workbench
    type_in $'t = lo\tmy\t' && prompts 'kloupe> t = load my\ table.csv' && sees "load FILE [path=]"
    press Enter && sees "1x2 table"
    type_in $'count t."Bo\t' && prompts 'kloupe> count t.Body\ Mass'
    type_in $'str\tper-t\t\t\t' && sees "per-tile-naive" && prompts 'kloupe> count t.Body\ Mass strategy=per-tile'
    press Enter && sees "total 1"
    type_in $'show an\t' && press BSpace && type_in $'.dis\t' && prompts "kloupe> show ans.distinct"
    press C-u && type_in $'load sample\tpoi\tpa\t/p\t' && prompts "kloupe> load sample_data/points.h5 path=/points"
    press C-u && type_in $'bench strategy=auto,per-value-\tgen\tbl\tsp\t' && prompts "kloupe> bench strategy=auto,per-value-naive generate blobs spread="
}

test_readline_has_its_history_search_and_vi_mode() {
    printf 'set editing-mode vi\n"\\C-o": "macro"\n' >inputrc
    open_workbench
    enter "remembered = generate \\" && prompts "   ...>"
    enter "moves" && sees "100000 int32"
    enter "quit" && shell_is_back 0
    holds state/kloupe/history "remembered"
    start
    press C-r && type_in "remem" && sees "(reverse-i-search)\`remem': remembered = generate"
    press C-c && prompts "kloupe>"
    enter "quit" && shell_is_back 0
    start INPUTRC=inputrc
    type_in "first second " && press C-o && prompts "kloupe> first second macro"
    press Escape && type_in "0dw" && prompts "kloupe> second macro"
}

test_control_characters_never_reach_the_terminal() {
    printf '"\e]2;owned\a"\n"\e]2;owned\a"\nb\n' >evil.csv
    open_workbench
    enter "load evil.csv header=yes; count evil" && sees '\x1b]2;'
    ! asks '#{pane_title}' owned || fail "the title was set"
}

test_colour_and_unicode_can_be_refused() {
    open_workbench
    screen -e | grep -F '38;5;' >/dev/null || fail "there is no colour"
    enter quit && shell_is_back 0
    start NO_COLOR=1 LC_ALL=C
    enter "generate blobs; sweep ans" && sees "best k"
    ! screen -e | LC_ALL=C grep -P '[\x80-\xff]|\[(3|4)8;5' || fail "$(screen -e)"
}

test_sigterm_restores_the_terminal() {
    open_workbench
    start_long_job
    kill -TERM "$pid" && sees "Terminated" && shell_is_back 143
}

is_gone() { [ ! -e "/proc/$pid" ] || grep -q 'State:.Z' "/proc/$pid/status"; }

test_it_exits_when_the_terminal_closes() {
    open_workbench
    start_long_job
    terminal kill-server
    eventually is_gone || fail "it is still running"
}

test_the_line_prompt_exits_when_the_terminal_closes() {
    open_workbench --plain
    terminal kill-server
    eventually is_gone || fail "it is still running"
}

wakeups() { grep ctxt_switches "/proc/$pid/status"; }

is_idle() {
    local before
    before=$(wakeups)
    sleep 1
    [ "$before" = "$(wakeups)" ]
}

test_idle_it_does_not_wake() {
    open_workbench
    enter "generate blobs; sweep ans" && sees "best k"
    is_idle || is_idle || is_idle || fail "it keeps waking"
}

test_the_line_prompt_scrolls_like_a_shell() {
    open_workbench --plain
    reports '#{alternate_on}' 0
    type_in "nonsense" && press C-c && prompts "kloupe>"
    type_in $'m = gen\tint\tshape=512x512\n' && sees "m: 512x512 int32"
    enter "$LONG_JOB" && sees "░"
    press C-c && sees "cancelled"
    enter "count m; plot" && sees "counts of 262,144 values"
    press C-d && shell_is_back 0
    start TERM=dumb
    reports '#{alternate_on}' 0
}

run_tests
