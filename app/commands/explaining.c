#include "app/commands/commands.h"
#include "engine/cluster/assign.h"
#include "engine/data/explain.h"

static void run_crosstab(call *in)
{
    kl_value *first = value_argument(in, 0), *second = value_argument(in, 1);
    kl_crosstab(&in->job, first, second, &in->made.value);
}

static const option profile_options[] = {
    {"by", OPTION_VALUE, .help = "Labels: any integers or text, one for each row; or one of X's columns."},
    {"top", OPTION_INTEGER, "5", "The most features to list for each group.", .min = 1},
    {0}};

static void run_profile(call *in)
{
    kl_value *value = value_argument(in, 0);
    need_option(in, "by");
    kl_profile(&in->job, value, groups_option(in, "by", value), integer_option(in, "top"), &in->made.value);
    in->made.max_rows = 200;
}

static const option assign_options[] = {
    {"model", OPTION_VALUE, .help = "The result of kmeans, sweep, pick, cluster, hdbscan or hierarchy."},
    {"prepare", OPTION_FLAG, "yes",
     .help = "With no, skip the model's steps: NEW has the centroids' columns already."},
    {0}};

static void run_assign(call *in)
{
    kl_value *rows = value_argument(in, 0);
    need_option(in, "model");
    kl_assign(&in->job, rows, value_option(in, "model"), integer_option(in, "prepare"), &in->made.value);
}

enum { EXPLAINS = MAKES_VALUE | IS_TIMED | COMPUTES | BY_BLOCKS };

const command explaining_commands[] = {
    {"crosstab", "LABELS LABELS", "Count each pair of two labellings",
     "Of true and predicted labels, it is the confusion matrix. Fields: rows and columns, which are the "
     "labels, sorted; count; total; missing, the rows left out for want of either label; and cramers_v, "
     "from 0 for labellings that are independent to 1 where one settles the other.",
     "crosstab r.labels s.labels", EXPLAINS, .run = run_crosstab,
     .synonyms = "confusion confusion_matrix contingency xtabs tabulate pivot"},
    {"profile", "X", "Say what sets each group apart",
     "A feature's effect is the group's mean less the other rows' mean, over its deviation in all rows. A "
     "text column of up to 50 levels counts as its COLUMN=LEVEL columns, and documents as their terms. "
     "Missing cells are skipped. Constant columns are left out, and so are terms' negative effects. "
     "Fields: the lists group, feature, mean, rest and effect, the largest first within a group; and "
     "example, each group's row nearest its mean, which is kept but not printed.",
     "profile x by=r.labels top=3", EXPLAINS, run_profile, .options = {profile_options},
     .synonyms = "explain markers characterize groupby"},
    {"assign", "NEW", "Label new rows with a fit's clusters",
     "Give NEW as it was loaded. It goes through the steps that prepared the model's own rows, with the "
     "numbers fitted then, and each row takes its nearest centroid, or if the model has none, the label of "
     "its nearest row. No row is filtered, and one that still has a missing cell gets -1. Columns match by "
     "name. Fields: the lists cluster and size; and labels and distance (squared), which are kept but not "
     "printed. See help steps.",
     "assign x model=r", EXPLAINS, run_assign, .options = {assign_options}, .synonyms = "apply classify"},
    {0}};
