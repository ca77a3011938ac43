/* Fails each allocation of a command in turn. The command must then either fail with one message and change
 * no value, or do without the memory and give its usual answer. The linker's --wrap sends kloupe's own
 * allocations here; under AddressSanitizer, LeakSanitizer also checks that nothing is left over. */
#include <errno.h>

#include "engine/core/compare.h"
#include "tests/support/support.h"

/* Counts down to the allocation that fails. */
static atomic_long countdown;

static bool fails(void)
{
    return countdown > 0 && --countdown == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
#define WRAP(type, name, refusal, parameters, arguments)                                                     \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        return fails() ? refusal : __real_##name arguments;                                                  \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t boundary, size_t size), (boundary, size))
WRAP(int, posix_memalign, ENOMEM, (void **memory, size_t boundary, size_t size), (memory, boundary, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
/* NOLINTEND(bugprone-reserved-identifier) */

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

/* The command must assign to r, or leave it alone. */
static void fail_each_allocation(const char *command_text)
{
    run("%s", command_text);
    const kl_value *wanted = value_of("r");
    int failures = 0;
    for (long nth = 1, left = 0; left == 0; nth++) {
        const kl_value *before = kl_look_up(&tested->workspace, "r")->value;
        const int64_t bytes = tested->context.array_bytes, names = tested->workspace.count;
        countdown = nth;
        exit_status status = try_running(command_text);
        left = atomic_exchange(&countdown, 0);
        const kl_value *after = kl_look_up(&tested->workspace, "r")->value;
        bool is_clean = status == EXIT_DONE
                            ? kl_values_agree(after, wanted)
                            : status == EXIT_FAILED && after == before &&
                                  tested->context.array_bytes == bytes && tested->workspace.count == names &&
                                  occurrences(complained(), "\n") == 1 && strstr(complained(), "memory");
        if (!is_clean)
            fail_msg("%s\nwithout allocation %ld ends with status %d, and says: %s", command_text, nth,
                     status, complained());
        failures += status != EXIT_DONE;
    }
    assert_true(failures > 10);
}

TEST(clustering_survives)
{
    run("x = generate blobs n=60 d=9 k=3; fit = kmeans x k=3");
    fail_each_allocation("r = sweep x k=2..3");
    fail_each_allocation("r = sweep x k=2 refine=no criterion=gap references=2 metric=cosine");
    fail_each_allocation("r = silhouette x fit.labels metric=euclidean");
    fail_each_allocation("r = agreement fit.labels fit.labels");
}

TEST(searches_survive)
{
    run("x = generate blobs n=40 d=9 k=2; flat = generate blobs n=40 k=2; fit = hdbscan flat min_size=5");
    fail_each_allocation("r = neighbors x x top=2");
    fail_each_allocation("r = similarity x above=0.9");
    fail_each_allocation("r = hdbscan x min_size=5 noise=nearest metric=cosine");
    fail_each_allocation("r = hierarchy flat k=2");
    fail_each_allocation("r = assign flat model=fit");
    fail_each_allocation("r = stability flat k=2 runs=2 refine=no");
    fail_each_allocation("plot fit kind=tree");
    run("few = generate blobs n=30 k=2");
    fail_each_allocation("r = cluster few");
}

TEST(counting_survives)
{
    run("m = generate moves n=99; ids = generate integers shape=99 range=0..2e9");
    fail_each_allocation("r = count m");
    fail_each_allocation("r = count ids top=3");
    fail_each_allocation("r = histogram m");
    fail_each_allocation("r = transitions m");
}

TEST(sequences_survive)
{
    write_text("s.txt", "1 2 1\n2 1 1 2\n");
    write_text("g.fa", ">a\nAACACCAACACCACA\n");
    write_text("e.csv", "user,at,act\na,2024-01-02,x\n,2024-01-03,y\na,2024-01-01,y\n");
    fail_each_allocation("r = load s.txt format=sequences");
    run("s = load s.txt format=sequences; g = load g.fa; e = load e.csv; t = transitions s");
    fail_each_allocation("r = markov s order=0..2");
    fail_each_allocation("r = predict t after=1");
    fail_each_allocation("show t.count");
    fail_each_allocation("r = kmers s k=2");
    fail_each_allocation("r = kmers g k=12 canonical=yes top=2");
    fail_each_allocation("r = transitions e.act by=user time=at");
    fail_each_allocation("r = transitions e.act");
    fail_each_allocation("r = transitions e");
}

TEST(tables_survive)
{
    write_text("t.csv", "name,a,b\nx y,1,2.5\ny z,3,\nz,4,1\nx,9,0\n");
    fail_each_allocation("r = load t.csv");
    run("t = load t.csv");
    fail_each_allocation("r = select t where=a>1 missing=drop");
    fail_each_allocation("r = scale t");
    fail_each_allocation("r = pca t");
    fail_each_allocation("r = calc \"if(t.name == 'z', rowsum(t * 2), mean(t.a) + median(t.b))\"");
    fail_each_allocation("r = describe t by=t.name");
    fail_each_allocation("r = table t c=t.a");
    fail_each_allocation("save t out.csv overwrite=yes");
    fail_each_allocation("save all all.h5 overwrite=yes");
    fail_each_allocation("plot t");
}

TEST(segmenting_survives)
{
    write_text("t.csv", "name,a,b,day\nx,1,2.5,13/01/2024\ny,3,,02/01/2024\nz,4,1,\nx,9,0,01/03/2024\n");
    run("t = load t.csv; c = count t.name");
    fail_each_allocation("r = derive t d=date(day) e=\"if(a > c.distinct, name, 'w')\" f=mean(b)");
    fail_each_allocation("r = select c if=\"count > 1\" rows=0..c.missing");
    fail_each_allocation("r = select t where=t.name!=t.day columns=?");
    fail_each_allocation("r = sort t by=name,-b");
    fail_each_allocation("r = encode t columns=name,a");
    fail_each_allocation("r = crosstab t.name t.a");
    fail_each_allocation("r = profile t by=t.name");
    run("x = derive t b=\"fill(b, mean(b))\"; x = scale x; x = encode x; x = calc x*2; x = pca x; fit = "
        "kmeans x k=2");
    fail_each_allocation("r = assign t model=fit");
    run("drop all; x = generate floats n=4; x = scale x; r = scale x; drop x; save all steps.h5");
    fail_each_allocation("save all steps.h5 overwrite=yes");
}

TEST(documents_survive)
{
    write_text("d.txt", "red apple\ngreen apple pie\nred pie\n");
    fail_each_allocation("r = load d.txt format=documents");
    run("d = load d.txt format=documents");
    fail_each_allocation("r = similarity d top=1");
    fail_each_allocation("r = terms d weight=tfidf");
    run("fit = kmeans r k=2");
    fail_each_allocation("r = assign d model=fit");
}

TEST(the_fields_formats_survive)
{
    static const char *const files[] = {
        "%%MatrixMarket matrix coordinate real symmetric\n40 40 2\n2 1 5\n2 2 6\n", "1 1:0.5 90:2\n-1 2:1\n",
        "@relation r\n@attribute a real\n@attribute k {u,v}\n@data\n1,u\n{1 v}\n",
        "# name: x\n# type: matrix\n# ndims: 3\n1 1 2\n1\n2\n"};
    for (int i = 0; i < KL_LENGTH(files); i++) {
        write_text("f.txt", files[i]);
        fail_each_allocation("r = load f.txt");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {LISTED(clustering_survives), LISTED(searches_survive),
                                       LISTED(counting_survives),   LISTED(sequences_survive),
                                       LISTED(tables_survive),      LISTED(segmenting_survives),
                                       LISTED(documents_survive),   LISTED(the_fields_formats_survive)};
    if (!open_test_session("cpu")) return 1;
    int failed = cmocka_run_group_tests_name("allocations", tests, NULL, NULL);
    close_test_session();
    return failed != 0;
}
