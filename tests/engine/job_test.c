/* Progress, cancelling, memory limits, faults, and what stays on the GPU. */
#include "engine/core/compare.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

static const char *const long_commands[] = {"r = sweep x k=2..5 iterations=4",
                                            "r = silhouette x l",
                                            "r = silhouette x l metric=euclidean sample=40",
                                            "r = count l",
                                            "r = count w",
                                            "r = histogram x",
                                            "r = transitions l",
                                            "r = add x x"};

static void make_inputs(void)
{
    new_blobs("x", KL_FLOAT32, 3000, 3, 4, 1, 0);
    run("l = generate moves n=3000; w = generate integers shape=3000 range=0..2e9");
    tested->context.settings.block_rows = 500;
}

typedef struct {
    int calls, stop_at, partials;
    double progress, total;
} watcher;

static void watch_progress(void *owner, const kl_job *job)
{
    watcher *watching = owner;
    assert_true(job->progress >= 0 && job->progress <= 1);
    watching->progress = job->progress;
    if (++watching->calls == watching->stop_at) *tested->cancel = true;
}

TEST(a_cancelled_command_changes_no_value)
{
    make_inputs();
    for (int i = 0; i < KL_LENGTH(long_commands); i++) {
        run("%s", long_commands[i]);
        const kl_value *before = value_of("r");
        exit_status status = EXIT_INTERRUPTED;
        watcher watching = {0};
        for (int stop_at = 1; status == EXIT_INTERRUPTED; stop_at += 1 + stop_at / 4) {
            assert_ptr_equal(value_of("r"), before);
            watching = (watcher){.stop_at = stop_at};
            tested->listener.observer = (kl_observer){.owner = &watching, .progress = watch_progress};
            status = try_running(long_commands[i]);
            *tested->cancel = false;
        }
        tested->listener = (listener){0};
        assert_int_equal(status, EXIT_DONE);
        assert_true(watching.stop_at > 3);
        assert_near(watching.progress, 1, 1e-9);
        assert_true(kl_values_agree(value_of("r"), before));
    }
}

static bool always(void *owner)
{
    return owner != NULL;
}

static void watch_partial(void *owner, kl_value *result)
{
    watcher *watching = owner;
    const kl_value *total = kl_get(result, "total");
    if (total) assert_true(kl_real_at(total, 0) > watching->total);
    if (total) watching->total = kl_real_at(total, 0);
    watching->partials++;
}

TEST(partial_results_grow_and_change_no_answer)
{
    static const char *const commands[] = {"r = sweep x k=2..9", "r = count l", "r = histogram x",
                                           "r = transitions l"};
    make_inputs();
    for (int i = 0; i < KL_LENGTH(commands); i++) {
        run("%s", commands[i]);
        const kl_value *unwatched = value_of("r");
        watcher watching = {0};
        tested->listener.observer =
            (kl_observer){.owner = &watching, .wants_partial = always, .partial = watch_partial};
        run("%s", commands[i]);
        tested->listener = (listener){0};
        assert_true(watching.partials >= 3);
        assert_true(kl_values_agree(value_of("r"), unwatched));
    }
}

TEST(too_little_host_memory_is_told)
{
    refused("x = generate integers shape=1e6x1e6", "1000000x1000000 int32", "3.64 TiB", "memory");
    refused("x = generate integers shape=4e9x4e9x4e9", "memory");
    run("set memory=8M; x = generate floats n=1.5e6");
    refused("y = generate floats n=1.5e6", "memory=8 MiB");
    run("drop x; y = generate floats n=1.5e6");
}

static double uploaded_by(const char *command)
{
    return json_number_value(json_object_get(json_object_get(json_of(command), "timing"), "upload_bytes"));
}

TEST(auto_starts_cuda_once_small_jobs_have_cost_as_much)
{
    if (!testing_gpu()) skip();
    kl_context fresh;
    kl_context_open(&fresh);
    int spared = 0;
    for (bool on_gpu = false; !on_gpu && spared < 99; spared += !on_gpu) {
        kl_job job;
        kl_job_begin(&job, &fresh);
        assert_int_equal(kl_choose_device(&job, 1e6), KL_OK);
        on_gpu = job.device->is_gpu;
        assert_true(job.timeline.spares_gpu != on_gpu);
        job.timeline.ms[KL_KERNEL] = 100;
        kl_job_free(&job);
    }
    kl_context_close(&fresh);
    assert_int_equal(spared, 4);
}

TEST(an_array_is_uploaded_once)
{
    if (!testing_gpu()) skip();
    run("m = generate integers shape=300x1000");
    assert_near(uploaded_by("count m range=0..1023"), 1.2e6, 0);
    assert_near(uploaded_by("count m range=0..1023"), 0, 0);
    assert_near(uploaded_by("n = add m m"), 0, 0);
    assert_near(uploaded_by("count n range=0..9"), 0, 0);
    assert_near(uploaded_by("bench runs=2 count m range=0..9"), 2.4e6, 0);
}

TEST(idle_arrays_make_way_and_the_rest_is_streamed)
{
    if (!testing_gpu()) skip();
    run("set gpu_memory=1M; a = generate moves n=1e5; b = generate moves n=1e5; c = generate moves n=1e5; "
        "big = generate moves n=3e6");
    run("count a; count b; count a; count c");
    assert_true(kl_is_on_gpu(value_of("a")) && !kl_is_on_gpu(value_of("b")) && kl_is_on_gpu(value_of("c")));
    run("wanted = count big device=cpu; r = count big");
    assert_true(kl_values_agree(value_of("r"), value_of("wanted")));
    assert_in_range(value_of("big")->copy.uploaded, 1 << 18, 1 << 20);
    run("r = add big big; wanted = add big big device=cpu");
    assert_true(kl_values_agree(value_of("r"), value_of("wanted")));
}

/* A real fault, from a pointer that the device cannot use. */
TEST(a_cuda_error_is_told_and_loses_no_value)
{
    if (!testing_gpu() || getenv("KLOUPE_UNDER_SANITIZER")) skip();
    tested->context.settings.block_rows = 0;
    run("m = generate moves; r = count m");
    kl_value *moves = value_of("m");
    void *memory = moves->copy.memory;
    moves->copy.memory = &memory;
    moves->copy.uploaded = 0;
    refused("r = count m", "CUDA reports", "device=cpu");
    moves->copy.memory = memory;
    assert_int_equal(number_of("r.total"), 100000);
    assert_json("count m device=cpu", "total", "100000");
}

TEST(an_inner_step_is_unseen_and_leaves_the_progress)
{
    kl_job job = {.observer.owner = &job, .progress = 0.25, .stage = {1, 0.125, 0.5}};
    kl_outer_step outer = kl_begin_inner_step(&job);
    assert_null(job.observer.owner);
    kl_begin_step(&job, 1);
    kl_advance(&job, 1);
    kl_end_inner_step(&job, outer);
    assert_true(job.observer.owner == &job && job.progress == 0.25);
    assert_true(job.stage.step_from == 0.125 && job.stage.step_to == 0.5);
}

TEST(a_stage_divides_only_its_own_share_of_the_progress)
{
    kl_job job = {.progress = 0.5, .stage = {1, 0, 1}};
    kl_stage outer = kl_begin_stage(&job, 0.5);
    kl_begin_step(&job, 0.5);
    kl_advance(&job, 1);
    assert_near(job.progress, 0.625, 0);
    kl_begin_step(&job, 1);
    kl_advance(&job, 1);
    assert_near(job.progress, 0.75, 0);
    kl_end_stage(&job, outer);
    kl_begin_step(&job, 1);
    kl_advance(&job, 0.5);
    assert_near(job.progress, 0.875, 0);
}

int test_jobs(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(a_cancelled_command_changes_no_value),
        LISTED(partial_results_grow_and_change_no_answer),
        LISTED(too_little_host_memory_is_told),
        LISTED(auto_starts_cuda_once_small_jobs_have_cost_as_much),
        LISTED(an_array_is_uploaded_once),
        LISTED(idle_arrays_make_way_and_the_rest_is_streamed),
        LISTED(a_cuda_error_is_told_and_loses_no_value),
        LISTED(an_inner_step_is_unseen_and_leaves_the_progress),
        LISTED(a_stage_divides_only_its_own_share_of_the_progress),
    };
    return cmocka_run_group_tests_name("jobs", tests, NULL, NULL);
}
