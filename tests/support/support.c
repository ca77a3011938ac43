#include "tests/support/support.h"

#include <dirent.h>
#include <unistd.h>

#include "app/shell/call.h"

static session own;
session *const tested = &own;

static atomic_bool cancel;
static kl_settings settings;
static char folder[] = "/tmp/kloupe-test-XXXXXX";
static char *out_text, *err_text;
static json_t *last_json;
static uint64_t draws;

static kl_value **held_values;
static void **held_memory;
static int held_value_count, held_memory_count;

bool open_test_session(const char *variant)
{
    session_open(tested, &cancel);
    const char *isa = kl_cpu_instruction_set(strstr(variant, "second-isa")  ? 1
                                             : strstr(variant, "third-isa") ? 2
                                                                            : 0);
    settings = tested->context.settings;
    settings.device.kind = strncmp(variant, "gpu", 3) == 0 ? KL_DEVICE_GPU : KL_DEVICE_CPU;
    settings.block_rows = strstr(variant, "uneven-blocks") ? 701 : 0;
    settings.shared_memory = strstr(variant, "48k-shared") ? 48 << 10 : 0;
    settings.treats_fits_as_large = strstr(variant, "rounded-rows") || settings.shared_memory;
    settings.gpu_memory = strstr(variant, "capped") ? 8 << 20 : 0;
    if (!isa || !kl_cpu_open(&tested->context.cpu, isa)) {
        printf("%s needs an instruction set that this processor or this build lacks\n", variant);
        return false;
    }
    if (testing_gpu() && !kl_context_gpu(&tested->context, 0)) {
        printf("%s needs a GPU, and none opens: %s\n", variant, tested->context.gpu.fault_text);
        return false;
    }
    printf("on %s\n", testing_gpu() ? tested->context.gpu.name : isa);
    return mkdtemp(folder) && chdir(folder) == 0;
}

bool testing_gpu(void)
{
    return settings.device.kind == KL_DEVICE_GPU;
}

int reset_test_session(void **state)
{
    (void)state;
    while (held_value_count) kl_release(held_values[--held_value_count]);
    while (held_memory_count) free(held_memory[--held_memory_count]);
    while (tested->history_count) free(tested->history[--tested->history_count]);
    while (tested->timing_count) kl_timeline_free(&tested->timings[--tested->timing_count].timeline);
    kl_workspace_free(&tested->workspace);
    tested->context.settings = settings;
    tested->listener = (listener){0};
    tested->defined = (definitions){0};
    tested->console.look = (look){0};
    tested->format = FORMAT_TABLE;
    tested->quiet = tested->keep_going = tested->prints_timing = tested->quitting = false;
    cancel = false;
    draws = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) unlink(entry->d_name);
    if (listing) closedir(listing);

    /* So every test also shows that the one before it gave all its memory back. */
    return tested->context.array_bytes != 0 || tested->context.gpu.memory_used != 0;
}

void close_test_session(void)
{
    reset_test_session(NULL);
    rmdir(folder);
    session_close(tested);
    json_decref(last_json);
    free(held_values);
    free(held_memory);
    free(out_text);
    free(err_text);
}

exit_status try_running(const char *commands)
{
    size_t out_length, err_length;
    free(out_text);
    free(err_text);
    tested->console.out = open_memstream(&out_text, &out_length);
    tested->console.err = open_memstream(&err_text, &err_length);
    exit_status status = run_text(tested, commands, (script_place){.file = "test.kl"});
    fclose(tested->console.out);
    fclose(tested->console.err);
    return status;
}

void run(const char *format, ...)
{
    char commands[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(commands, sizeof commands, format, arguments);
    va_end(arguments);
    if (try_running(commands) != EXIT_DONE) fail_msg("%s\nfailed with: %s", commands, err_text);
}

void refused_with(const char *commands, const char *const *texts)
{
    if (try_running(commands) != EXIT_FAILED)
        fail_msg("%s\nwas not refused, and printed: %s", commands, out_text);
    for (; *texts; texts++) assert_holds(err_text, *texts);
}

const char *printed(void)
{
    return out_text;
}

const char *complained(void)
{
    return err_text;
}

json_t *json_of(const char *commands)
{
    tested->format = FORMAT_JSON;
    run("%s", commands);
    tested->format = FORMAT_TABLE;
    const char *last = memrchr(out_text, '\n', strlen(out_text) - 1);
    json_decref(last_json);
    last_json = json_loads(last ? last : out_text, 0, NULL);
    if (!last_json) fail_msg("not JSON: %s", out_text);
    return last_json;
}

void assert_json(const char *commands, const char *field, const char *wanted)
{
    char *dumped = json_dumps(json_object_get(json_of(commands), field),
                              JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    char *got = scratch(dumped ? (int64_t)strlen(dumped) + 1 : 1, 1);
    for (size_t i = 0; dumped && dumped[i]; i++) got[i] = (char)(dumped[i] == '"' ? '\'' : dumped[i]);
    free(dumped);
    if (strcmp(got, wanted) != 0) fail_msg("%s\ngives %s %s, not %s", commands, field, got, wanted);
}

static kl_value *held(kl_value *value)
{
    assert_non_null(value);
    kl_value **grown = realloc(held_values, ((size_t)held_value_count + 1) * sizeof(kl_value *));
    assert_non_null(grown);
    held_values = grown;
    return held_values[held_value_count++] = value;
}

void *scratch(int64_t count, size_t size)
{
    void **grown = realloc(held_memory, ((size_t)held_memory_count + 1) * sizeof *grown);
    assert_non_null(grown);
    held_memory = grown;
    return held_memory[held_memory_count++] = calloc((size_t)count + 1, size);
}

kl_value *new_array(const char *name, kl_dtype dtype, int64_t rows, int64_t columns)
{
    kl_job job;
    kl_job_begin(&job, &tested->context);
    kl_value *array = held(columns ? kl_matrix(&job, dtype, rows, columns) : kl_vector(&job, dtype, rows));
    assert_int_equal(kl_bind(&job, &tested->workspace, name, array), KL_OK);
    return array;
}

kl_value *new_vector(const char *name, const double *values, int64_t count)
{
    kl_value *vector = new_array(name, KL_FLOAT64, count, 0);
    memcpy(vector->data, values, (size_t)count * sizeof *values);
    return vector;
}

void set_element(kl_value *array, int64_t index, double value)
{
    kl_convert((char *)array->data + index * kl_dtype_size(array->dtype), array->dtype, &value, KL_FLOAT64,
               0);
}

kl_value *value_of(const char *text)
{
    call reading;
    call_open(&reading, tested, (script_place){0});
    reading.job.cancel = NULL;
    kl_value *value = kl_retain(named_value(&reading, text));
    if (!value) fail_msg("%s", reading.job.message);
    call_close(&reading);
    return held(value);
}

void write_file(const char *path, const void *bytes, size_t length)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

const char *file_text(const char *path)
{
    enum { LONGEST = 1 << 20 };
    char *text = scratch(LONGEST, 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(fread(text, 1, LONGEST, file) < LONGEST);
    fclose(file);
    return text;
}

uint64_t random_bits(void)
{
    return kl_random(0x6b6c6f757065, draws++);
}

int64_t random_below(int64_t limit)
{
    return (int64_t)kl_below(random_bits(), (uint64_t)limit);
}

double random_uniform(void)
{
    return kl_uniform(random_bits());
}

double random_normal(void)
{
    double radius = sqrt(-2 * log(random_uniform()));
    return radius * cos(2 * M_PI * random_uniform());
}

void assert_near_at(double got, double wanted, double tolerance, const char *what, const char *file, int line)
{
    if (got == wanted || fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted)) ||
        (isnan(wanted) && isnan(got)))
        return;
    print_error("%s is %.17g, not %.17g\n", what, got, wanted);
    _fail(file, line);
}

void assert_holds_at(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part)) return;
    print_error("\"%s\" is not in:\n%s\n", part, text);
    _fail(file, line);
}
