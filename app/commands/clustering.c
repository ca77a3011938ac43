#include "app/commands/commands.h"
#include "engine/cluster/cluster.h"
#include "engine/core/wording.h"
#include "engine/data/steps.h"

static const option fit_options[] = {
    {"init", OPTION_VALUE, "kmeans++",
     "The starting centroids: drawn by k-means++, the first k rows, or the first k rows of an array, whose "
     "columns are matched by name if both have the same names.",
     .choices = kl_seeding_names},
    {"replicates", OPTION_INTEGER, "1", "Fit each k so many times, and keep the least inertia.", .min = 1,
     .max = 100000},
    {"refine", OPTION_FLAG,
     .help = "Escape local minima by splitting and merging the clusters of the neighbouring k. Default: yes "
             "with kmeans++, else no."},
    {"iterations", OPTION_INTEGER, "300",
     .help = "The most in one run, 0 to only assign the rows. A refined fit reports the total of the runs "
             "that led to it."},
    {"tolerance", OPTION_NUMBER, "1e-4",
     .help =
         "Stop once the centroids' summed squared shift is at most this times the columns' mean variance."},
    {"seed", OPTION_INTEGER, "0", .help = "The same seed gives the same labels, on any device."},
    {0}};

static const option scoring_options[] = {
    {"metric", OPTION_CHOICE, "sqeuclidean",
     "The silhouette's distance. With cosine, the k-means is spherical too. Euclidean and cityblock "
     "compare every pair of rows.",
     .choices = kl_metric_names},
    {"singleton", OPTION_CHOICE, "1", "The silhouette of a row that is alone in its cluster.",
     .choices = (const char *const[]){"0", "1", NULL}},
    {"missing", OPTION_CHOICE, "error",
     "What a row with a NaN is. A skipped row keeps its place, with label -1.",
     .choices = (const char *const[]){"error", "skip", NULL}},
    {0}};

static kl_scoring scoring_of(const call *in)
{
    if (!find_option(in->command, "metric", 6)) return (kl_scoring){.cannot_skip = true};
    return (kl_scoring){(kl_metric)integer_option(in, "metric"), (double)integer_option(in, "singleton"),
                        integer_option(in, "missing"),
                        .sample = find_option(in->command, "sample", 6) ? integer_option(in, "sample") : 0,
                        .seed = (uint64_t)integer_option(in, "seed")};
}

static kl_fit_options fit_options_of(call *in)
{
    const option_value *init = option_of(in, "init");
    return (kl_fit_options){.seeding = init->integer < 0 ? KL_INIT_GIVEN : (kl_seeding)init->integer,
                            .given = init->integer < 0 ? named_value(in, init->text) : NULL,
                            .replicates = (int)integer_option(in, "replicates"),
                            .refine = option_of(in, "refine")->given
                                          ? integer_option(in, "refine")
                                          : init->integer == KL_INIT_KMEANS_PLUS_PLUS,
                            .iterations = integer_option(in, "iterations"),
                            .tolerance = option_of(in, "tolerance")->number,
                            .seed = (uint64_t)integer_option(in, "seed"),
                            .scoring = scoring_of(in)};
}

void remember_fit(call *in, const kl_value *rows, kl_metric metric)
{
    kl_remember(&in->job, in->made.value, rows,
                metric == KL_COSINE ? kl_new_step(&in->job, KL_COSINE_STEP, NULL) : NULL);
}

static const char sample_help[] =
    "Score only so many rows, each exactly, against all. It adds a standard_error.";

static const option sweep_options[] = {
    {"k", OPTION_LIST, "1..10", "The numbers of clusters to try, like 2..10, 2..40:2 or 3,5,8.", .min = 1},
    {"max_k", OPTION_INTEGER, .help = "The same as k=1..N.", .min = 1, .max = 1 << 20},
    {"criterion", OPTION_CHOICE, "silhouette", "What chooses the best k. Ties go to the smaller.",
     .choices = kl_criterion_names},
    {"references", OPTION_INTEGER, "20",
     "For the gap: how many uniform sets, in the data's bounding box, to compare with.", .min = 1,
     .max = 10000},
    {"sample", OPTION_INTEGER, .help = sample_help, .min = 2},
    {"check", OPTION_FLAG, "yes",
     .help = "Test a sample for gaps in density between the best k's clusters, and give the verdict."},
    {0}};

static void run_sweep(call *in)
{
    kl_value *points = value_argument(in, 0);
    kl_fit_options options = fit_options_of(in);
    options.criterion = (kl_criterion)integer_option(in, "criterion");
    options.checks = integer_option(in, "check");
    options.references = (int)integer_option(in, "references");
    options.ks = option_of(in, "k")->list;
    options.k_count = option_of(in, "k")->count;
    if (option_of(in, "max_k")->given) {
        if (option_of(in, "k")->given)
            kl_fail(&in->job, KL_INVALID, "%s and %s both say which k to try. Keep one",
                    kl_format_option(&in->job, "k", "").text, kl_format_option(&in->job, "max_k", "").text);
        options.k_count = integer_option(in, "max_k");
        int64_t *ks = kl_arena_alloc(&in->arena, options.k_count, sizeof *ks);
        for (int64_t i = 0; ks && i < options.k_count; i++) ks[i] = i + 1;
        options.ks = ks;
    }
    if (in->job.status == KL_OK) kl_sweep(&in->job, points, options, &in->made.value);
    remember_fit(in, points, options.scoring.metric);
    in->made.max_rows = 200;
}

const option k_options[] = {{"k", OPTION_INTEGER, .help = "The number of clusters.", .min = 1}, {0}};

const int64_t *needed_k(call *in)
{
    if (!option_of(in, "k")->given)
        kl_fail(&in->job, KL_INVALID, "%s needs k=, as in: %s", in->command->name, in->command->example);
    return &option_of(in, "k")->integer;
}

static void run_kmeans(call *in)
{
    kl_value *points = value_argument(in, 0);
    kl_fit_options options = fit_options_of(in);
    options.ks = needed_k(in);
    options.k_count = 1;
    if (in->job.status == KL_OK) kl_kmeans(&in->job, points, options, &in->made.value);
    remember_fit(in, points, options.scoring.metric);
}

static const option stability_options[] = {
    {"k", OPTION_LIST, "2..10", "The numbers of clusters to try.", .min = 1},
    {"runs", OPTION_INTEGER, "20", "How many samples to fit.", .min = 2, .max = 100000},
    {0}};

static void run_stability(call *in)
{
    kl_value *points = value_argument(in, 0);
    kl_fit_options options = fit_options_of(in);
    options.ks = option_of(in, "k")->list;
    options.k_count = option_of(in, "k")->count;
    if (in->job.status == KL_OK)
        kl_stability(&in->job, points, options, (int)integer_option(in, "runs"), &in->made.value);
    in->made.max_rows = 200;
}

static void run_pick(call *in)
{
    kl_value *sweep = value_argument(in, 0);
    const kl_value *best = sweep && kl_is_result(sweep, KL_SWEEP_RESULT) ? kl_get(sweep, "best_k") : NULL;
    const int64_t k = best && !option_of(in, "k")->given ? kl_integer_at(best, 0) : integer_option(in, "k");
    if (sweep) kl_pick(&in->job, sweep, k, &in->made.value);
    kl_remember(&in->job, in->made.value, sweep, NULL);
}

static const option silhouette_options[] = {
    {"ignore", OPTION_TEXT, .help = "Leave out the rows with this label, such as -1 for noise."},
    {"sample", OPTION_INTEGER, .help = sample_help, .min = 2},
    {0}};

static void run_silhouette(call *in)
{
    kl_value *points = value_argument(in, 0), *labels = value_argument(in, 1);
    kl_silhouette(&in->job, points, labels,
                  (kl_silhouette_options){scoring_of(in), option_of(in, "ignore")->text}, &in->made.value);
}

static void run_agreement(call *in)
{
    kl_value *first = value_argument(in, 0), *second = value_argument(in, 1);
    kl_agreement(&in->job, first, second, &in->made.value);
}

enum { CLUSTERS = MAKES_VALUE | IS_TIMED | COMPUTES | SCALES_OUT };

const command clustering_commands[] = {
    {"sweep", "X", "Fit k-means for many k at once, and score each",
     "Every k shares each pass over the rows. With criterion=gap, the best k is the smallest whose gap is "
     "within a standard error of the next one's, and the lists gap and gap_error are added. A k above the "
     "number of distinct rows is left out. Fields: the lists k, silhouette, inertia, calinski_harabasz, "
     "davies_bouldin and iterations; best_k, criterion, metric; groups, which is how many of that k's "
     "clusters remain when those with no gap in density between them are joined (see help groups); and "
     "that k's labels and centroids, which are kept but not printed.",
     "s = sweep x k=2..12", CLUSTERS, run_sweep, .options = {sweep_options, fit_options, scoring_options},
     .synonyms = "evalclusters elbow gap clusgap nbclust choose_k best_k"},
    {"kmeans", "X", "Fit k-means for one k",
     "An iteration assigns each row to its nearest centroid, ties to the lowest label, and moves the "
     "centroids; one last assignment follows. A cluster that empties starts again from the farthest row. "
     "Fields: k, inertia, iterations, converged, size, centroids, and labels, which is kept but not "
     "printed.",
     "r = kmeans x k=6", CLUSTERS, run_kmeans, .options = {k_options, fit_options, scoring_options},
     .synonyms = "fit fit_predict lloyd"},
    {"pick", "SWEEP", "Take one k's fit from a sweep",
     "Without k=, it takes the best. Nothing is computed again. The fields are those of kmeans.",
     "r = pick s k=4", MAKES_VALUE | SCALES_OUT, run_pick, .options = {k_options}, .synonyms = "choose"},
    {"stability", "X", "See which k gives the same clusters from any sample",
     "For each k, it is the mean adjusted Rand index between the fit of all the rows and fits of a random "
     "80% of them, each assigning all the rows. Near 1, the clusters do not depend on the sample; that "
     "alone does not make them separate groups. Every k shares each pass. Fields: the lists k, stability "
     "and stability_error, its standard error.",
     "stability x k=2..8 runs=10", MAKES_VALUE | IS_TIMED | COMPUTES, run_stability,
     .options = {stability_options, fit_options}, .synonyms = "bootstrap clusterboot consensus"},
    {"silhouette", "X LABELS", "Score how well each row fits its cluster",
     "A row's silhouette is (b - a) / max(a, b), where a is its mean distance to the other rows of its "
     "cluster, and b the least mean distance to another cluster's. Labels are any integers or text. "
     "Fields: silhouette (the mean), metric; the lists cluster, size and mean; and each row's values and "
     "neighbor, which are kept but not printed.",
     "silhouette x r.labels", CLUSTERS, run_silhouette,
     .options = {silhouette_options, scoring_options, seed_options},
     .synonyms = "score silhouette_score silhouette_samples"},
    {"agreement", "LABELS LABELS", "Measure how alike two labellings are",
     "Fields: adjusted_rand, normalized_mutual_information (over the mean of the entropies), accuracy (the "
     "share of equal labels) and count. Rows with a missing label are left out.",
     "agreement r.labels s.labels", MAKES_VALUE | IS_TIMED | COMPUTES, .run = run_agreement,
     .synonyms = "ari nmi adjusted_rand adjusted_rand_score accuracy"},
    {0}};
