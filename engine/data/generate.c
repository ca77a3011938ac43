#include "engine/data/generate.h"

#include "engine/core/memory.h"
#include "engine/core/parallel.h"

enum { FOR_INTEGERS = 1, FOR_FLOATS, FOR_CENTRES, FOR_MEMBERSHIP, FOR_NOISE, FOR_HABITS, FOR_WHIMS };

/* Returns k from 1 to `count` with probability proportional to 1/k, by rejection sampling. Every octave has
 * about the same weight, so draw an octave, then a k in it, and accept that with probability first/k. */
static uint64_t sample_zipf(uint64_t stream, uint64_t count)
{
    uint64_t octaves = 64 - (uint64_t)__builtin_clzll(count);
    for (uint64_t draw = 0;; draw += 2) {
        uint64_t bits = kl_random(stream, draw), first = UINT64_C(1) << kl_below(bits, octaves);
        uint64_t k = first + (bits & (first - 1));
        if (k <= count && kl_below(kl_random(stream, draw + 1), k) < first) return k;
    }
}

typedef struct {
    kl_integers_options options;
    int32_t *values;
} integers_task;

static void make_integers(void *state, int64_t first, int64_t end)
{
    const integers_task task = *(integers_task *)state;
    uint64_t stream = kl_stream(task.options.seed, FOR_INTEGERS),
             count = (uint64_t)((int64_t)task.options.high - task.options.low + 1);
    for (int64_t i = first; i < end; i++) {
        uint64_t offset = 0;
        if (task.options.distribution == KL_UNIFORM) offset = kl_below(kl_random(stream, (uint64_t)i), count);
        if (task.options.distribution == KL_ZIPF)
            offset = sample_zipf(kl_random(stream, (uint64_t)i), count) - 1;
        task.values[i] = (int32_t)(task.options.low + (int64_t)offset);
    }
}

kl_status kl_generate_integers(kl_job *job, kl_integers_options options, kl_value **out)
{
    kl_value *array = kl_array(job, KL_INT32, options.ndim, options.shape);
    if (array)
        kl_in_parallel(job, kl_elements(array), 1, make_integers, &(integers_task){options, array->data});
    return kl_deliver(job, array, out);
}

kl_status kl_generate_player(kl_job *job, kl_player_options options, kl_value **out)
{
    kl_value *array = NULL;
    const kl_stage outer = kl_begin_stage(job, 0.1);
    kl_generate_integers(
        job, (kl_integers_options){1, &options.count, 0, options.states - 1, KL_UNIFORM, options.seed},
        &array);
    kl_end_stage(job, outer);
    if (!array) return job->status;
    int32_t *moves = array->data;
    const uint64_t habits = kl_stream(options.seed, FOR_HABITS), whims = kl_stream(options.seed, FOR_WHIMS);
    kl_begin_step(job, 1);
    for (int64_t i = options.order; i < options.count; i++) {
        if (i % (1 << 20) == 0 && kl_advance(job, (double)i / (double)options.count) != KL_OK) break;
        if (kl_random(whims, (uint64_t)i) & 1) continue;
        uint64_t habit = habits;
        for (int64_t before = i - options.order; before < i; before++)
            habit = kl_random(habit, (uint64_t)moves[before]);
        moves[i] = (int32_t)kl_below(habit, (uint64_t)options.states);
    }
    return kl_deliver(job, array, out);
}

typedef struct {
    uint64_t stream;
    float *values;
} floats_task;

static void make_floats(void *state, int64_t first, int64_t end)
{
    const floats_task task = *(floats_task *)state;
    for (int64_t i = first; i < end; i++)
        task.values[i] = (float)(int32_t)(kl_random(task.stream, (uint64_t)i) >> 40) * 0x1p-24F;
}

kl_status kl_generate_floats(kl_job *job, int64_t count, uint64_t seed, kl_value **out)
{
    kl_value *array = kl_vector(job, KL_FLOAT32, count);
    if (array)
        kl_in_parallel(job, count, 1, make_floats, &(floats_task){kl_stream(seed, FOR_FLOATS), array->data});
    return kl_deliver(job, array, out);
}

static bool is_separated(const double *centres, int64_t cluster, int64_t columns)
{
    const double separation = 12;
    for (int64_t other = 0; other < cluster; other++) {
        double distance = 0;
        for (int64_t j = 0; j < columns && distance < separation * separation; j++)
            distance =
                kl_distance_step(distance, centres[cluster * columns + j], 1, centres[other * columns + j]);
        if (distance < separation * separation) return false;
    }
    return true;
}

/* Places centres by rejection sampling, in a cube that grows whenever it gets hard to find a free place. */
static void place_centres(kl_job *job, kl_blobs_options options, double *centres)
{
    uint64_t stream = kl_stream(options.seed, FOR_CENTRES), draws = 0;
    double side = 20;
    for (int64_t cluster = 0, misses = 0; cluster < options.clusters && kl_check(job) == KL_OK;) {
        for (int64_t j = 0; j < options.columns; j++)
            centres[cluster * options.columns + j] = (kl_uniform(kl_random(stream, draws++)) - 0.5) * side;
        misses = is_separated(centres, cluster, options.columns) ? 0 : misses + 1;
        if (misses == 0) cluster++;
        else if (misses % 16 == 0) side *= 1.05;
    }
}

/* Two standard normal variates, by Marsaglia's polar method. */
static void normal_pair(uint64_t stream, uint64_t *draws, double pair[2])
{
    double radius;
    do {
        for (int i = 0; i < 2; i++) pair[i] = 2 * kl_uniform(kl_random(stream, (*draws)++)) - 1;
        radius = pair[0] * pair[0] + pair[1] * pair[1];
    } while (radius >= 1);
    double factor = sqrt(-2 * kl_log(radius) / radius);
    pair[0] *= factor;
    pair[1] *= factor;
}

typedef struct {
    kl_blobs_options options;
    const double *centres;
    float *rows;
} blobs_task;

static void make_blobs(void *state, int64_t first, int64_t end)
{
    const blobs_task *task = state;
    kl_blobs_options options = task->options;
    uint64_t membership = kl_stream(options.seed, FOR_MEMBERSHIP), noise = kl_stream(options.seed, FOR_NOISE);
    for (int64_t row = first; row < end; row++) {
        int64_t cluster = options.rows - 1 - row; /* the last rows ensure that no cluster is empty */
        if (cluster >= options.clusters)
            cluster = (int64_t)kl_below(kl_random(membership, (uint64_t)row), (uint64_t)options.clusters);
        uint64_t stream = kl_random(noise, (uint64_t)row), draws = 0;
        double pair[2];
        for (int64_t j = 0; j < options.columns; j++) {
            if (j % 2 == 0) normal_pair(stream, &draws, pair);
            task->rows[row * options.columns + j] =
                (float)(task->centres[cluster * options.columns + j] + options.spread * pair[j % 2]);
        }
    }
}

kl_status kl_generate_blobs(kl_job *job, kl_blobs_options options, kl_value **out)
{
    if (options.clusters > options.rows)
        return kl_fail(job, KL_INVALID, "k=%ld is more than n=%ld, and every cluster needs a row",
                       options.clusters, options.rows);
    kl_value *array = kl_matrix(job, KL_FLOAT32, options.rows, options.columns);
    double *centres = array ? kl_allocate(job, options.clusters * options.columns, sizeof *centres) : NULL;
    if (centres) {
        place_centres(job, options, centres);
        kl_in_parallel(job, options.rows, 4 * options.columns, make_blobs,
                       &(blobs_task){options, centres, array->data});
    }
    kl_free(centres);
    return kl_deliver(job, array, out);
}
