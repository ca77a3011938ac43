#include "app/commands/commands.h"
#include "engine/data/steps.h"
#include "engine/hierarchy/auto_cluster.h"
#include "engine/hierarchy/genie.h"
#include "engine/hierarchy/hdbscan.h"
#include "engine/neighbors/neighbors.h"

/* Returns the metric that an option names. Its choices are some of kl_metric_names. */
static kl_metric metric_option(const call *in)
{
    const char *name = find_option(in->command, "metric", 6)->choices[integer_option(in, "metric")];
    kl_metric metric = 0;
    while (strcmp(kl_metric_names[metric], name) != 0) metric++;
    return metric;
}

static const option neighbors_options[] = {
    {"top", OPTION_INTEGER, "15", "How many for each row.", .min = 1},
    {"metric", OPTION_CHOICE, "euclidean",
     "The distance. That by cosine is 1 less the cosine, to 12 decimals.",
     .choices = (const char *const[]){"euclidean", "sqeuclidean", "cosine", NULL}},
    {0}};

static void run_neighbors(call *in)
{
    kl_value *rows = value_argument(in, 0), *among = in->argument_count > 1 ? value_argument(in, 1) : NULL;
    kl_neighbors(&in->job, rows, among, integer_option(in, "top"), metric_option(in), &in->made.value);
}

static const option hdbscan_options[] = {
    {"min_size", OPTION_INTEGER, "15", "The fewest rows that make a cluster.", .min = 2},
    {"min_samples", OPTION_INTEGER, "5",
     "A row's core distance reaches so many rows, itself included. More of them smooth the density, and "
     "leave more noise.",
     .min = 1},
    {"metric", OPTION_CHOICE, "euclidean", "The distance.",
     .choices = (const char *const[]){"euclidean", "cosine", NULL}},
    {"noise", OPTION_CHOICE, "keep",
     "With nearest, a row of noise takes the label of its nearest labelled row.",
     .choices = (const char *const[]){"keep", "nearest", NULL}},
    {0}};

static void run_hdbscan(call *in)
{
    kl_value *rows = value_argument(in, 0);
    const kl_hdbscan_options options = {integer_option(in, "min_size"), integer_option(in, "min_samples"),
                                        metric_option(in), integer_option(in, "noise")};
    kl_hdbscan(&in->job, rows, options, &in->made.value);
    remember_fit(in, rows, options.metric);
}

static const option hierarchy_options[] = {
    {"linkage", OPTION_CHOICE, "genie",
     "With single, the nearest two clusters always merge, so outliers end up as clusters of their own.",
     .choices = (const char *const[]){"genie", "single", NULL}},
    {"gini", OPTION_NUMBER, "0.3", .help = "How uneven Genie lets the clusters' sizes get, from 0 to 1."},
    {0}};

static void run_hierarchy(call *in)
{
    kl_value *rows = value_argument(in, 0);
    const option_value *gini = option_of(in, "gini");
    const bool is_single = integer_option(in, "linkage");
    if (gini->number > 1) kl_fail(&in->job, KL_INVALID, "gini= is a Gini index, so it can be 1 at most");
    if (is_single && gini->given)
        kl_fail(&in->job, KL_INVALID, "gini= is for linkage=genie. Leave one of them out");
    const int64_t k = *needed_k(in);
    kl_hierarchy(&in->job, rows, k, is_single ? 1 : gini->number, &in->made.value);
    remember_fit(in, rows, KL_EUCLIDEAN);
}

static void run_cluster(call *in)
{
    kl_value *rows = value_argument(in, 0);
    kl_auto_cluster(&in->job, rows, in->arguments[0]->text, &in->made.value);
    remember_fit(in, rows, KL_EUCLIDEAN);
}

enum { SEARCHES = MAKES_VALUE | IS_TIMED | COMPUTES };

const command shape_commands[] = {
    {"cluster", "X", "Find the groups, with no k and no radius",
     "It labels every row by whichever of kmeans, hdbscan and hierarchy suits the data, and gives k = 1 if "
     "there are no groups. A note has the reason, and the command that gives the same. See help groups. "
     "Fields: method, k, size; and labels, and from k-means centroids, which are kept but not printed.",
     "c = cluster x", SEARCHES, .run = run_cluster, .synonyms = "clusters clustering segment"},
    {"hdbscan", "X", "Find dense groups of any shape, and the noise between them",
     "It follows scikit-learn's definitions, on an exact minimum spanning tree of mutual reachability, "
     "ties by index. Clusters are chosen by excess of mass, and numbered in the order of their first rows. "
     "Noise has label -1. Fields: k, size, noise (a count); and labels and probability, which are kept but "
     "not printed.",
     "h = hdbscan x min_size=20", SEARCHES, run_hdbscan, .options = {hdbscan_options},
     .synonyms = "dbscan optics density"},
    {"hierarchy", "X", "Merge the rows bottom up, into k clusters of any shape",
     "It merges along the exact minimum spanning tree, lightest edge first, ties by index. Under Genie, "
     "while the Gini index of the clusters' sizes is above gini=, the next edge must touch a smallest "
     "cluster. Fields: k, size, and labels, which is kept but not printed.",
     "g = hierarchy x k=6", SEARCHES, run_hierarchy, .options = {k_options, hierarchy_options},
     .synonyms = "linkage genie hclust agglomerative hierarchical"},
    {"neighbors", "X [Y]", "Find each row's nearest rows, exactly",
     "For each row of X, they are rows of Y, the nearest first. The float64 distance decides, ties by "
     "index. Without Y they are other rows of X. Fields: shape, metric; and index and distance, which are "
     "kept but not printed.",
     "n = neighbors x top=5", SEARCHES, run_neighbors, .options = {neighbors_options},
     .synonyms = "neighbours knn knnsearch kneighbors"},
    {0}};
