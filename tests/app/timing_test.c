#include "tests/support/support.h"

static double field(const json_t *object, const char *name)
{
    assert_true(json_is_number(json_object_get(object, name)));
    return json_number_value(json_object_get(object, name));
}

TEST(a_cpu_run_says_so_and_has_no_transfers)
{
    refused("timing", "nothing has been timed");
    const json_t *timing = json_object_get(json_of("m = generate moves; count m range=0..2"), "timing");
    assert_string_equal(json_string_value(json_object_get(timing, "device")), "cpu");
    assert_near(field(timing, "upload_ms") + field(timing, "download_ms") + field(timing, "upload_bytes") +
                    field(timing, "init_ms"),
                0, 0);
    assert_near(field(timing, "kernel_ms") + field(timing, "host_ms"), field(timing, "total_ms"), 1e-9);
    const json_t *kernel = json_array_get(json_object_get(timing, "kernels"), 0);
    assert_near(field(kernel, "bytes"), 400000, 0);
    double kernel_ms = field(kernel, "ms");
    assert_near(field(json_of("list; timing"), "kernel_ms"), kernel_ms, 0);

    run("set timing=yes; count m");
    assert_holds(complained(), "count on cpu");
    assert_null(strstr(complained(), "upload"));
}

TEST(timings_are_appended_under_one_header)
{
    run("m = generate moves; count m; timing all out=t.csv tag='=first run' append=yes; timing out=t.csv "
        "append=yes tag=second");
    assert_holds(file_text("t.csv"),
                 "tag,command,device,total_ms,init_ms,read_ms,upload_ms,kernel_ms,download_ms,host_ms,upload_"
                 "bytes,download_bytes,overlap_ms\n\"'=first run\",generate,cpu,");
    assert_json("t = load t.csv; show t.command", "values", "['generate','count','count']");
    refused("timing out=t.csv", "overwrite=yes", "append=yes");
    write_text("other.csv", "a,b\n1,2\n");
    refused("timing out=other.csv append=yes", "another header");
    assert_string_equal(file_text("other.csv"), "a,b\n1,2\n");
}

TEST(a_trace_nests_kernels_within_their_command)
{
    run("m = generate moves; count m range=0..2; timing out=t.json");
    json_t *trace = json_loads(file_text("t.json"), 0, NULL);
    const json_t *events = json_object_get(trace, "traceEvents");
    const json_t *whole = json_array_get(events, json_array_size(events) - 2),
                 *kernel = json_array_get(events, json_array_size(events) - 1);
    assert_string_equal(json_string_value(json_object_get(kernel, "cat")), "kernel");
    assert_true(field(kernel, "ts") >= field(whole, "ts") &&
                field(kernel, "ts") + field(kernel, "dur") <= field(whole, "dur") + 0.01);
    json_decref(trace);
}

TEST(bench_runs_each_mix_and_compares_the_results)
{
    run("m = generate integers shape=64x64");
    assert_json("bench runs=2 strategy=per-tile,auto threads=1,2 count m", "variant",
                "['strategy=per-tile threads=1','strategy=per-tile threads=2','strategy=auto "
                "threads=1','strategy=auto threads=2']");
    assert_true(number_of("ans.agrees") == 1 && number_of("ans.kernel_ms") > 0 &&
                number_of("ans.gb_per_s") > 0);
    assert_json("bench runs=1 range=0..9,0..10 count m", "agrees", "false");
    assert_json("bench out=b.csv tag=night block=64,256 add m m; b = load b.csv; show b.variant", "values",
                "['block=64','block=256']");
    refused("bench strategy=auto,fast count m", "strategy=fast");
    refused("bench drop m", "drop is not one");
    refused("bench runs=3", "needs");
}

TEST(bench_counts_the_same_bytes_for_its_first_variant)
{
    run("m = generate integers shape=64x64; b = bench runs=1 strategy=per-tile,auto count m");
    for (int i = 0; i < 2; i++)
        assert_near(kl_real_at(value_of("b.gb_per_s"), i) * kl_real_at(value_of("b.kernel_ms"), i) * 1e6,
                    64 * 64 * 4, 1e-9);
}

TEST(bench_does_not_chart_blocks_on_a_cpu)
{
    run("m = generate moves n=99; bench runs=1 block=64,256 count m");
    assert_holds(complained(), "block= does nothing on the CPU");
    const char *chart = strstr(printed(), "\nany block ");
    assert_non_null(chart);
    assert_null(strstr(chart + strlen("\nany block "), "block"));
}

int test_timing(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(a_cpu_run_says_so_and_has_no_transfers),
        LISTED(timings_are_appended_under_one_header),
        LISTED(a_trace_nests_kernels_within_their_command),
        LISTED(bench_runs_each_mix_and_compares_the_results),
        LISTED(bench_counts_the_same_bytes_for_its_first_variant),
        LISTED(bench_does_not_chart_blocks_on_a_cpu),
    };
    return cmocka_run_group_tests_name("timing", tests, NULL, NULL);
}
