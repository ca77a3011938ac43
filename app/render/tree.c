/* HDBSCAN's condensed tree, on its side: a line for each branch, from where it parts from its sibling down to
 * the distance at which it splits or its last rows leave. The clusters have their colours. */
#include "app/render/axis.h"
#include "app/render/kinds.h"
#include "app/render/text.h"
#include "engine/core/memory.h"
#include "engine/hierarchy/hdbscan.h"

enum { MARGINS = 4 }; /* the lines that the frame takes */

static double branch_at(const kl_value *tree, int64_t branch, int column)
{
    return kl_real_at(tree, branch * KL_BRANCH_COLUMNS + column);
}

static void add_branch(figure_tree *into, const kl_value *tree, int64_t branch, int parent)
{
    into->each[into->count].parent = parent;
    into->each[into->count].group = (int)branch_at(tree, branch, KL_BRANCH_LABEL);
    into->each[into->count].size = (int64_t)branch_at(tree, branch, KL_BRANCH_SIZE);
    into->each[into->count].to = branch_at(tree, branch, KL_BRANCH_DEATH);
    into->each[into->count++].from = branch_at(tree, branch, parent < 0 ? KL_BRANCH_DEATH : KL_BRANCH_BIRTH);
}

/* Splits between clusters come before those within one, and then those whose smaller side is larger. */
static double importance(const kl_value *tree, int64_t branch, int64_t first_child)
{
    const double smaller =
        fmin(branch_at(tree, first_child, KL_BRANCH_SIZE), branch_at(tree, first_child + 1, KL_BRANCH_SIZE));
    return branch_at(tree, branch, KL_BRANCH_LABEL) < 0
               ? branch_at(tree, 0, KL_BRANCH_SIZE) + branch_at(tree, branch, KL_BRANCH_SIZE)
               : smaller;
}

void tree_figure(kl_job *job, const kl_value *result, figure *into)
{
    const kl_value *tree = kl_get(result, "tree");
    int64_t *children = kl_allocate(job, kl_rows(tree), sizeof *children), branches[2 * FIGURE_ROWS] = {0};
    if (!children) return;
    for (int64_t i = 1; i < kl_rows(tree); i += 2)
        children[(int64_t)branch_at(tree, i, KL_BRANCH_PARENT)] = i;
    figure_tree *drawn = &into->tree;
    add_branch(drawn, tree, 0, -1);
    while (drawn->count < KL_MIN(kl_rows(tree), 2 * FIGURE_ROWS - 1)) {
        int next = 0;
        double most = 0;
        for (int i = 0; i < drawn->count; i++) {
            const double own =
                children[branches[i]] ? importance(tree, branches[i], children[branches[i]]) : 0;
            if (own > most) next = i;
            most = fmax(most, own);
        }
        for (int side = 0; side < 2; side++) {
            branches[drawn->count] = children[branches[next]] + side;
            add_branch(drawn, tree, branches[drawn->count], next);
        }
        children[branches[next]] = 0;
    }
    drawn->left_out = kl_rows(tree) - drawn->count;
    into->kind = FIGURE_OF_TREE;
    into->title =
        formatted("condensed tree of %s", counted(kl_elements(kl_get(result, "size")), "cluster").text);
    set_label(into->x_label, "distance");
    kl_free(children);
}

int tree_height(const figure *drawn, const canvas *on)
{
    return KL_MAX(9, KL_MIN(2 * on->height, drawn->tree.count / 2 + 1 + MARGINS + on->fine));
}

/* Gives each of the first `count` branches its line, counted from the top, and says which have none below
 * them. */
static void place_branches(const figure_tree *tree, int count, double *lines, int *leaves)
{
    for (int i = count; i-- > 0;) {
        leaves[i] = KL_MAX(leaves[i], 1);
        if (i > 0) leaves[tree->each[i].parent] += leaves[i];
    }
    for (int i = 1; i < count; i++) lines[i] = lines[tree->each[i].parent] + (i % 2 ? 0 : leaves[i - 1]);
    for (int i = count - 2; i > 0; i -= 2) lines[tree->each[i].parent] = (lines[i] + lines[i + 1]) / 2;
}

static kl_small_string leaf_label(const figure_tree *tree, int leaf)
{
    const kl_small_string rows = counted(tree->each[leaf].size, "row");
    const int group = tree->each[leaf].group, parent = tree->each[leaf].parent;
    if (group < 0) return rows;
    return formatted(tree->each[parent].group < 0 ? "%d: %s" : "in %d: %s", group, rows.text);
}

void draw_tree(const figure *drawn, canvas *on)
{
    const figure_tree *tree = &drawn->tree;
    const int count = KL_MIN(tree->count, 2 * KL_MAX(1, on->height - MARGINS + 1 - on->fine) - 1);
    double lines[2 * FIGURE_ROWS] = {0},
                     reach = isfinite(tree->each[0].to) && tree->each[0].to > 0 ? tree->each[0].to : 1;
    int leaves[2 * FIGURE_ROWS] = {0}, widest = 0;
    place_branches(tree, count, lines, leaves);
    for (int i = 0; i < count; i++)
        if (leaves[i] == 1) widest = KL_MAX(widest, text_width(leaf_label(tree, i).text));
    const int64_t hidden = (tree->count - count + tree->left_out) / 2;
    const kl_small_string caveat =
        hidden ? formatted("%s not drawn", counted(hidden, "further split").text) : formatted("%s", "");
    const frame_plan plan = {
        {.high = reach * 1.06}, {0, 1, .has_no_ticks = true}, drawn->x_label, "", caveat.text};
    frame placed = lay_out_frame(on, plan);
    placed.inside.left = fmin(widest + 2 + on->fine, placed.inside.right - 1);
    draw_frame(on, placed, plan);

    const double pitch = fmax(1, floor((placed.inside.bottom - placed.inside.top) / leaves[0]));
    for (int i = 0; i < count; i++) {
        lines[i] = placed.inside.top + lines[i] * pitch + 0.5;
        if (leaves[i] == 1) on->draw->tick_left(on, placed.inside, lines[i], leaf_label(tree, i).text);
    }
    for (int i = 0; i < count; i++) {
        const int parent = tree->each[i].parent;
        const point fork = {frame_x(placed, i ? tree->each[i].from : plan.x.high), lines[i]},
                    tip = {frame_x(placed, tree->each[i].to), lines[i]};
        if (i) on->draw->line(on, (point){fork.x, lines[parent]}, fork, group_ink(tree->each[parent].group));
        on->draw->line(on, fork, tip, group_ink(tree->each[i].group));
    }
}
