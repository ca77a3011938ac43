#!/usr/bin/env bash
# run.sh TESTS PORTABLE_TESTS
# Runs the engine suite on a GPU: each variant, the portable kernels, and compute-sanitizer, all at the same time.
# TESTS is kloupe_tests, and PORTABLE_TESTS is the same program from the preset "portable". Either may be a script
# that starts it. Nothing is skipped: a GPU that does not open is a failure, and so is a missing compute-sanitizer.
#
# KLOUPE_PARTS    a regular expression for the names of the parts to run (default: all)
# KLOUPE_TIMEOUT  the seconds that a part may take (default: 300)
# KLOUPE_LOGS     the folder for the parts' logs (default: a new temporary one)
set -euo pipefail

# compute-sanitizer slows each launch, so it gets tests with few launches, which between them reach every kernel.
memcheck_clustering=(a_sweep_is_lloyd_at_awkward_sizes integers_of_every_type_are_clustered
    labels_past_a_byte_are_kept near_ties_are_decided_as_float64_decides_them
    emptied_clusters_are_refilled_as_the_reference_refills_them missing_rows_are_refused_or_keep_their_place
    each_row_has_its_silhouette_and_neighbor every_metric_scores_each_row_at_awkward_sizes
    one_pass_scores_every_k_of_a_sweep lazy_seeding_draws_the_rows_that_plain_seeding_does
    tight_clusters_beside_a_far_one_keep_their_distances)
memcheck_preparing=(columns_are_described_at_any_offset_and_by_groups every_method_scales_as_its_definition
    rows_and_columns_are_gathered_and_transposed a_sparse_matrix_gives_its_dense_twins_answers_and_stays_sparse
    components_of_any_shape_are_eigenvectors_at_any_offset every_device_gives_the_same_bits arrays_broadcast_and_reduce
    text_and_long_integers_compare_exactly results_stay_on_the_gpu_until_they_are_read_or_evicted
    sparse_components_are_the_dense_ones)
memcheck_others=(every_type_is_counted_at_awkward_lengths tables_of_every_size_count_alike
    the_strategies_agree_on_any_shape scattered_values_are_listed_in_order
    large_tables_count_crowded_values_in_any_block millions_of_ids_are_listed_in_order_whatever_bits_they_share
    values_on_and_beside_the_edges_fall_as_the_edges_say transitions_skip_gaps_and_never_span_rows
    arithmetic_is_right_for_every_pair_of_types idle_arrays_make_way_and_the_rest_is_streamed
    soft_cosines_are_their_definition documents_are_ranked_as_their_scores_are
    cosines_of_rows_hold_at_any_scale_and_type)
memcheck_tables=(new_rows_go_through_every_kind_of_step arrays_are_matched_by_position
    crosstab_counts_each_pair_of_labels crosstab_of_many_rows_is_exact a_profile_is_its_definition_at_any_offset
    a_profile_takes_a_fits_labels_and_sparse_rows a_profile_counts_levels_and_leaves_out_constants
    a_profile_of_documents_lists_only_the_terms_that_they_use_more expressions_choose_and_fill_text
    the_parts_of_a_date_are_the_c_librarys)
memcheck_searches=(neighbours_are_exact_in_any_number_of_columns pairs_above_a_score_are_those_of_the_whole_matrix
    the_spanning_tree_is_exact_with_ties_and_far_from_the_origin hdbscan_by_cosine_goes_by_direction)
memcheck_sequences=(kmers_are_the_words_of_each_read kmers_that_outgrow_memory_are_counted_by_partitions
    each_order_is_scored_on_the_same_positions a_log_is_sorted_and_split_for_every_type_of_id_and_time)
# These reach the three GEMM kernels, where the portable build differs most.
gemm_tests=(near_ties_are_decided_as_float64_decides_them products_that_nearly_cancel_keep_the_promise
    the_term_matrix_is_kept_until_its_inputs_change)
# These reach the kernels for cards with slow float64, which the portable part also takes.
slow_float64=(each_row_has_its_silhouette_and_neighbor cosines_have_the_cpus_bits soft_cosines_are_their_definition)
# racecheck slows each access to shared memory too, so it gets the smallest tests of the kernels that use it.
racecheck_others=(an_empty_cluster_starts_again_from_the_farthest_row tight_clusters_far_apart_keep_their_inertia
    of_two_clusters_as_near_the_first_is_the_neighbor every_metric_scores_each_row_at_awkward_sizes
    the_strategies_agree_on_any_shape labels_go_by_majority_and_then_to_the_nearest
    rows_and_columns_are_gathered_and_transposed the_fields_are_named_and_survive_a_workspace
    repeated_values_are_all_found each_order_is_scored_on_the_same_positions
    large_tables_count_crowded_values_in_any_block)

fail() {
    printf 'test-gpu: %s\n' "$@" >&2
    exit 1
}

# Fails with every reason why the parts could not run. The pattern "none" opens the GPU and runs no test.
check_machine() {
    local program said reasons=()
    for program in "$tests" "$portable_tests"; do
        [[ -f $program && -x $program ]] || fail "there is no test program at $program"
    done
    said=$(timeout "$limit" "$tests" engine gpu none 2>&1) || reasons+=("$tests exits with $?: $said")
    command -v compute-sanitizer >/dev/null ||
        reasons+=("compute-sanitizer is not on the PATH or in $toolkit. It comes with the CUDA toolkit")
    [ ${#reasons[@]} = 0 ] || fail "${reasons[@]}"
    echo "test-gpu: ${said%%$'\n'*}, with logs in $logs"
}

# run_part NAME TOOL PROGRAM VARIANT [TEST...]
# Runs the tests under a tool of compute-sanitizer's, or under "none". Leaves NAME.log, and a line in NAME.verdict.
run_part() {
    local log=$logs/$1.log status=0 verdict=passed name sanitizer=()
    [ "$2" = none ] || sanitizer=(env KLOUPE_UNDER_SANITIZER=1 compute-sanitizer --tool "$2"
        --target-processes all --launch-timeout "$limit" --error-exitcode 1 --print-limit 10)
    SECONDS=0
    timeout --kill-after 5 "$limit" "${sanitizer[@]}" "$3" engine "${@:4}" >"$log" 2>&1 &
    trap 'kill $!' TERM
    wait $! || status=$?

    # A test that was renamed, or a program that the sanitizer did not follow, must not pass for a clean run.
    for name in "${@:5}"; do
        grep -q "^\[ *OK \] $name\$" "$log" || verdict="FAILED: $name did not run"
    done
    [ "$2" = none ] || grep -q '^=* [A-Z]* SUMMARY: 0 ' "$log" || verdict="FAILED: $2 does not say that it found nothing"
    [ $status = 0 ] || verdict="FAILED: exit status $status"
    [[ $status = 0 || $SECONDS -lt $limit ]] || verdict="FAILED: stopped at the time limit"
    printf '%-22s %4d s %4d ok  %s\n' "$1" $SECONDS "$(grep -c '^\[ *OK \]' "$log")" "$verdict" >"$logs/$1.verdict"
}

# Starts run_part in the background, if KLOUPE_PARTS allows it.
start() {
    [[ $1 =~ ${KLOUPE_PARTS:-.} ]] || return 0
    parts+=("$1")
    echo "$1 FAILED: it did not finish" >"$logs/$1.verdict"
    run_part "$@" &
}

# Prints a log without the tests that passed or were skipped.
show_failures() {
    awk '/^\[ RUN +\]/ { printf "%s", held; held = "" }
        /^\[ +(OK|SKIPPED) +\]/ { if (held !~ /\n=========/) held = ""; next }
        !/^\[(=+| +PASSED +)\]/ { held = held $0 "\n" }
        END { printf "%s", held }' "$1" | sed -n 1,40p
}

# Prints what failed and then a line for each part, and fails if any part did.
report() {
    local part failed=0
    for part in "${parts[@]}"; do
        grep -q ' passed$' "$logs/$part.verdict" && continue
        failed=$((failed + 1))
        echo "== $logs/$part.log"
        show_failures "$logs/$part.log"
    done
    for part in "${parts[@]}"; do cat "$logs/$part.verdict"; done
    [ $failed = 0 ] || fail "$failed of ${#parts[@]} parts failed, in $SECONDS s"
    echo "test-gpu: all ${#parts[@]} parts passed, in $SECONDS s"
}

[ $# = 2 ] || { sed -n '2,/^set /s/^# \?//p' "$0" >&2 && exit 2; }
tests=$(realpath -ms "$1") portable_tests=$(realpath -ms "$2") parts=()
limit=${KLOUPE_TIMEOUT:-300} logs=${KLOUPE_LOGS:-$(mktemp -du -t kloupe-gpu-XXXXXX)}
toolkit=${CUDA_HOME:-/usr/local/cuda}/bin
PATH=$PATH:$toolkit
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-3} OMP_WAIT_POLICY=passive # the parts share the cores
unset KLOUPE_UNDER_SANITIZER

check_machine
mkdir -p "$logs"
trap 'jobs -pr | xargs -r kill' EXIT
for variant in gpu gpu-uneven-blocks gpu-48k-shared gpu-capped gpu-rounded-rows; do start $variant none "$tests" $variant; done
KLOUPE_SLOW_FLOAT64=1 start portable none "$portable_tests" gpu-rounded-rows
start memcheck-clustering memcheck "$tests" gpu-rounded-rows "${memcheck_clustering[@]}"
start memcheck-margins memcheck "$tests" gpu-rounded-rows long_fits_are_lloyd_while_rows_are_skipped
start memcheck-preparing memcheck "$tests" gpu "${memcheck_preparing[@]}"
start memcheck-tables memcheck "$tests" gpu "${memcheck_tables[@]}"
start memcheck-others memcheck "$tests" gpu "${memcheck_others[@]}"
start memcheck-searches memcheck "$tests" gpu "${memcheck_searches[@]}"
start memcheck-sequences memcheck "$tests" gpu "${memcheck_sequences[@]}"
start memcheck-portable memcheck "$portable_tests" gpu-48k-shared "${gemm_tests[@]}"
KLOUPE_SLOW_FLOAT64=1 start memcheck-float32 memcheck "$tests" gpu "${slow_float64[@]}"
KLOUPE_SLOW_FLOAT64=1 start racecheck-float32 racecheck "$tests" gpu "${slow_float64[@]:1}"
start racecheck-gemm racecheck "$tests" gpu-rounded-rows "${gemm_tests[@]}"
start racecheck-others racecheck "$tests" gpu "${racecheck_others[@]}"
[ ${#parts[@]} -gt 0 ] || fail "KLOUPE_PARTS=$KLOUPE_PARTS names no part"
wait
report
