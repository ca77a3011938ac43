/* One stored hash of labels, which every device, instruction set and release must give.
 *
 * The rows are made from random integers by addition and multiplication alone, which IEEE 754 rounds one way.
 * random_normal would not do, since libraries differ in the last bits of log and cos. */
#include <inttypes.h>

#include "tests/support/support.h"

/* The hash of the labels that kloupe 0.1.0 gives. It changes only if the workloads do. */
static const uint64_t STORED_HASH = 0xe4a299baef513197;

typedef struct {
    kl_dtype dtype;
    int rows, columns, centres;
    const char *options; /* of the sweep */
    double offset;
    int copies;         /* of row 0, which follow it, so that init=first leaves clusters empty */
    bool whole_numbers; /* from a small range, so that distances tie */
} workload;

static const workload workloads[] = {
    {KL_FLOAT32, 17000, 2, 5, .options = "k=4..6 seed=1"}, /* refinement searches on a sample */
    {KL_FLOAT64, 1501, 3, 6, .options = "k=2..8 seed=2 replicates=2"},
    {KL_FLOAT32, 1203, 17, 6, .options = "k=3..9 seed=3"},
    {KL_FLOAT64, 801, 50, 4, .options = "k=3,6,7 seed=4"},
    {KL_FLOAT32, 403, 200, 3, .options = "k=2,5,33 seed=5 refine=no"},
    {KL_FLOAT64, 900, 2, 4, .options = "k=3..6 seed=6", .offset = 1.7e12},
    {KL_FLOAT32, 750, 50, 4, .options = "k=4,9 seed=7 refine=no", .offset = 1e6},
    {KL_FLOAT32, 1500, 3, 3, .options = "k=5,24 seed=8 refine=no", .whole_numbers = true},
    {KL_FLOAT64, 800, 17, 1, .options = "k=7,40 init=first iterations=6", .whole_numbers = true},
    {KL_FLOAT32, 500, 200, 1, .options = "k=12 init=first iterations=4", .whole_numbers = true},
    {KL_FLOAT64, 1400, 2, 30, .options = "k=255,300 seed=9 refine=no iterations=5"},
    {KL_FLOAT32, 900, 17, 30, .options = "k=260 init=first iterations=3"},
    {KL_FLOAT32, 1000, 3, 5, .options = "k=4,12 init=first", .copies = 9},
    {KL_FLOAT64, 750, 50, 5, .options = "k=6,15 init=first", .copies = 11},
    {KL_FLOAT64, 900, 3, 5, .options = "k=3..6 seed=10 metric=cosine"},
    {KL_FLOAT32, 750, 50, 4, .options = "k=4,7 seed=11 metric=cosine", .offset = 5},
};

/* The sum of four uniform numbers: bell-shaped, between -2 and 2. */
static double random_bell(void)
{
    double sum = -2;
    for (int i = 0; i < 4; i++) sum += random_uniform();
    return sum;
}

/* Binds x. Its clusters overlap, so that many rows lie near a boundary. */
static void new_rows(const workload *work)
{
    kl_value *points = new_array("x", work->dtype, work->rows, work->columns);
    double *centres = scratch(work->centres * work->columns, sizeof *centres);
    for (int64_t i = 0; i < work->centres * work->columns; i++)
        centres[i] = (work->columns > 3 ? 0.5 : 3) * random_bell();
    for (int64_t row = 0; row < work->rows; row++) {
        const double *centre = centres + random_below(work->centres) * work->columns;
        for (int64_t j = 0; j < work->columns; j++) {
            double value = centre[j] + random_bell();
            if (work->whole_numbers) value = (double)(int64_t)(2 * value);
            set_element(points, row * work->columns + j,
                        row > 0 && row <= work->copies ? kl_real_at(points, j) : value + work->offset);
        }
    }
}

/* FNV-1a, a 64-bit word at a time. */
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325;

static uint64_t hash_with(uint64_t hash, uint64_t number)
{
    return (hash ^ number) * 0x100000001b3;
}

/* Hashes the labels of every fit in the workload's sweep. */
static uint64_t hash_of_labels(const workload *work)
{
    uint64_t hash = EMPTY_HASH;
    new_rows(work);
    run("s = sweep x %s", work->options);
    for (int64_t i = 0; i < kl_elements(value_of("s.k")); i++) {
        run("r = pick s k=%ld", kl_integer_at(value_of("s.k"), i));
        const kl_value *labels = value_of("r.labels");
        for (int64_t row = 0; row < work->rows; row++)
            hash = hash_with(hash, (uint64_t)kl_integer_at(labels, row));
    }
    return hash;
}

TEST(labels_have_their_stored_hash)
{
    uint64_t hashes[KL_LENGTH(workloads)], hash = EMPTY_HASH;
    for (int i = 0; i < KL_LENGTH(workloads); i++) {
        hashes[i] = hash_of_labels(&workloads[i]);
        hash = hash_with(hash, hashes[i]);
    }
    /* The workloads' own hashes, beside those from a variant that passes, show which workloads differ. */
    for (int i = 0; i < KL_LENGTH(workloads); i++)
        print_message("%016" PRIx64 " %s\n", hashes[i], workloads[i].options);
    assert_int_equal(hash, STORED_HASH);
}

int test_stored_labels(void)
{
    const struct CMUnitTest tests[] = {LISTED(labels_have_their_stored_hash)};
    return cmocka_run_group_tests_name("stored labels", tests, NULL, NULL);
}
