/* What commands do when a GPU fails. The linker puts a mock in place of the CUDA back end: the CPU's passes,
 * on memory that they treat as a GPU's. */
#include <sys/wait.h>
#include <unistd.h>

#include "engine/core/compare.h"
#include "tests/support/support.h"

static kl_backend mock;
static bool refuses_to_open, is_dead;

static void *allocate(kl_device *device, int64_t bytes)
{
    device->memory_used += bytes;
    return aligned_alloc(256, (size_t)kl_round_up(bytes + 1, 256));
}

static void release(kl_device *device, void *memory, int64_t bytes)
{
    device->memory_used -= bytes;
    free(memory);
}

static void await(kl_device *device)
{
    if (is_dead) kl_device_fail(device, KL_FAULT_DEVICE, "the card has fallen off the bus");
}

static void copy(kl_device *device, void *to, const void *from, int64_t bytes)
{
    memcpy(to, from, (size_t)bytes);
    await(device);
}

static int64_t capacity(kl_device *device)
{
    return device->memory_limit ? device->memory_limit : device->memory;
}

/* The CPU has no such pass, so this is an insertion sort by the pass's keys. */
static void sort_events(kl_device *device, const kl_sort_events_pass *pass)
{
    (void)device;
    int64_t *rows = scratch(pass->count, sizeof *rows), size = kl_dtype_size(pass->dtype);
    for (int turn = 0; turn < pass->sort_count; turn++)
        for (int64_t i = 0, at; i < pass->count; i++) {
            const int64_t row = turn ? rows[i] : i;
            for (at = i; at > 0 &&
                         kl_event_key(pass->sorts[turn], rows[at - 1]) > kl_event_key(pass->sorts[turn], row);
                 at--)
                rows[at] = rows[at - 1];
            rows[at] = row;
        }
    const kl_event_sort last = pass->sorts[pass->sort_count - 1];
    *pass->found = 0;
    for (int64_t i = 0; i < pass->count; i++) {
        memcpy((char *)pass->sorted + i * size, (const char *)pass->states + rows[i] * size, (size_t)size);
        if (i == 0 || kl_ids_differ(last, kl_event_key(last, rows[i - 1]), kl_event_key(last, rows[i])))
            pass->starts[(*pass->found)++] = i;
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
bool __wrap_kl_gpu_possible(void)
{
    return true;
}

const char *__wrap_kl_gpu_read(int ordinal, void *to, const void *from, int64_t bytes)
{
    (void)ordinal;
    memcpy(to, from, (size_t)bytes);
    return is_dead ? "no such card" : NULL;
}

bool __wrap_kl_gpu_open(kl_device *device, int ordinal)
{
    (void)ordinal;
    kl_cpu_open(device, NULL);
    mock = *device->backend;
    mock.allocate = allocate;
    mock.release = release;
    mock.upload = mock.upload_overlapped = mock.download = copy;
    mock.capacity = capacity;
    mock.wait = await;
    mock.sort_events = sort_events;
    *device = (kl_device){&mock, .name = "mock", .is_gpu = true, .memory = 1 << 30};
    if (refuses_to_open) kl_device_fail(device, KL_FAULT_DEVICE, "the kernels do not load");
    return !refuses_to_open;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void start_gpu_afresh(bool opens)
{
    refuses_to_open = !opens;
    is_dead = false;
    kl_context_close(&tested->context);
    tested->context.settings.device.kind = KL_DEVICE_AUTO;
    run("m = generate moves");
}

/* block= makes even a small count want the GPU. */
static void assert_counted_on(const char *device)
{
    const json_t *result = json_of("count m block=64");
    assert_string_equal(json_string_value(json_object_get(json_object_get(result, "timing"), "device")),
                        device);
    assert_int_equal(json_integer_value(json_object_get(result, "total")), 100000);
}

static void assert_cpu_takes_over(const char *reason)
{
    assert_counted_on("cpu");
    assert_holds(printed(), reason);
    assert_counted_on("cpu");
    assert_null(strstr(printed(), reason));
    refused("count m device=gpu", reason);
}

TEST(a_gpu_that_does_not_open_is_explained_once)
{
    start_gpu_afresh(false);
    assert_cpu_takes_over("the kernels do not load");
}

TEST(the_command_that_finds_the_gpu_dead_runs_again_on_the_cpu)
{
    start_gpu_afresh(true);
    assert_counted_on("mock");
    run("twice = add m m");
    is_dead = true;
    assert_cpu_takes_over("fallen off the bus");
    refused("count twice", "only on the GPU", "fallen off the bus");
}

TEST(a_large_file_is_uploaded_as_it_is_read_unless_the_gpu_has_died)
{
    enum { BYTES = 270 << 20 };
    start_gpu_afresh(true);
    assert_counted_on("mock");
    write_text("x.dat", "");
    assert_int_equal(truncate("x.dat", BYTES), 0);
    tested->expects_compute = true;
    run("x = load x.dat dtype=int64");
    assert_int_equal(value_of("x")->copy.uploaded, BYTES);
    is_dead = true;
    run("x = load x.dat dtype=int64");
    assert_null(value_of("x")->copy.memory);
}

TEST(the_child_of_a_fork_works_on_the_cpu_and_says_why)
{
    start_gpu_afresh(true);
    assert_counted_on("mock");
    run("x = generate blobs n=20000 k=3; r = kmeans x k=3 threads=3 device=cpu");
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        setenv("CMOCKA_TEST_ABORT", "1", true);
        run("q = kmeans x k=3 threads=3 device=cpu");
        assert_near(number_of("q.inertia"), number_of("r.inertia"), 0);
        assert_cpu_takes_over("child of a fork");
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_counted_on("mock");
    run("kmeans x k=3 threads=3 device=cpu");
}

/* The mock takes the tiled pass where the CPU takes its tree, and keeps what the host uploads apart. */
TEST(analyses_upload_all_that_their_passes_read)
{
    static const char *const analyses[][2] = {{"neighbors x top=3", "index"},
                                              {"neighbors x metric=cosine", "index"},
                                              {"similarity x above=0.999", "column"},
                                              {"hdbscan x noise=nearest", "labels"},
                                              {"stability x k=7 runs=2", "stability"},
                                              {"transitions m by=ids time=times", "count"},
                                              {"markov m by=ids order=0..12", "bic"},
                                              {"kmers m k=20 top=9", "value"},
                                              {"kmers m k=2", "count"}};
    start_gpu_afresh(true);
    run("x = generate blobs n=900 d=5 k=6; m = generate moves n=900 order=1; ids = generate moves n=900 "
        "states=9 seed=1; times = generate floats n=900");
    for (int i = 0; i < KL_LENGTH(analyses); i++) {
        run("a = %s device=gpu; b = %s device=cpu", analyses[i][0], analyses[i][0]);
        assert_true(kl_values_agree(value_of(formatted("a.%s", analyses[i][1]).text),
                                    value_of(formatted("b.%s", analyses[i][1]).text)));
    }
}

TEST(a_search_of_rows_that_fill_the_gpu_keeps_its_tiles_wide)
{
    start_gpu_afresh(true);
    run("set gpu_memory=1M; x = generate blobs n=2000 d=80 k=6");
    alarm(60);
    run("a = neighbors x top=2 device=gpu; set gpu_memory=auto; b = neighbors x top=2 device=cpu");
    alarm(0);
    assert_true(kl_values_agree(value_of("a.index"), value_of("b.index")));
}

TEST(sequences_that_fill_the_gpu_leave_it_to_their_keys)
{
    start_gpu_afresh(true);
    run("set gpu_memory=8M; m = generate moves n=1e6 states=4 order=3; a = kmers m k=25 top=5 device=gpu");
    assert_null(value_of("m")->copy.memory);
    run("set gpu_memory=auto; b = kmers m k=25 top=5 device=cpu");
    assert_true(kl_values_agree(value_of("a.value"), value_of("b.value")));
}

TEST(an_array_that_is_lent_from_the_gpu_stays_there_until_it_is_returned)
{
    is_dead = refuses_to_open = false;
    kl_session *own = kl_session_open();
    kl_value *sum = NULL;
    kl_lent_array lent;
    assert_int_equal(kl_run(own, "m = generate integers shape=1e6 range=4..4", NULL, NULL, NULL), KL_OK);
    assert_int_equal(kl_run(own, "add m 1 device=gpu", NULL, NULL, &sum), KL_OK);
    const void *made_at = sum->copy.memory;
    const kl_device *gpu = &sum->context->gpu;
    assert_int_equal(kl_value_lend(sum, KL_CUDA_MEMORY, &lent), KL_OK);
    assert_ptr_equal(lent.data, made_at);
    kl_value_free(sum);
    assert_int_equal(kl_run(own, "set gpu_memory=1M", NULL, NULL, NULL), KL_OK);
    assert_int_equal(gpu->memory_used, 4000000);
    assert_int_equal(((const int32_t *)lent.data)[999999], 5);
    lent.release(lent.owner);
    assert_int_equal(gpu->memory_used, 0);
    kl_session_close(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(a_gpu_that_does_not_open_is_explained_once),
        LISTED(the_command_that_finds_the_gpu_dead_runs_again_on_the_cpu),
        LISTED(a_large_file_is_uploaded_as_it_is_read_unless_the_gpu_has_died),
        LISTED(the_child_of_a_fork_works_on_the_cpu_and_says_why),
        LISTED(analyses_upload_all_that_their_passes_read),
        LISTED(a_search_of_rows_that_fill_the_gpu_keeps_its_tiles_wide),
        LISTED(sequences_that_fill_the_gpu_leave_it_to_their_keys),
        LISTED(an_array_that_is_lent_from_the_gpu_stays_there_until_it_is_returned)};
    if (!open_test_session("cpu")) return 1;
    const int failed = cmocka_run_group_tests_name("a failing GPU", tests, NULL, NULL);
    close_test_session();
    return failed != 0;
}
