/* A chain has one stationary distribution if it has one closed class: states that reach each other, and no
 * others. That class is found by search, and solved by the elimination of Grassmann, Taksar and Heyman
 * (1985), which never subtracts, and does not mind a period. A large class is first tried by power iteration.
 */
#include "engine/sequence/stationary.h"

#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/parallel.h"

enum { MAX_ELIMINATED_AT_ONCE = 128, MAX_ELIMINATED = 4096, MAX_ITERATIONS = 300 };

typedef struct {
    kl_arena arena;
    int64_t size;
    const int64_t *counts; /* [from][to] */
    const double *chances; /* [from][to] */
    int64_t *leaving;      /* [state]: its row's sum */
    bool *is_entered;      /* [state] */
    int64_t *found;        /* [size]: the states that the last search found */
} chain;

/* Marks the unmarked states that `root` reaches, or with `is_backward` that reach it. Returns how many. */
static int64_t search(const chain *at, int64_t root, bool is_backward, bool *marks)
{
    int64_t count = 0;
    marks[at->found[count++] = root] = true;
    for (int64_t done = 0; done < count && count < at->size; done++) {
        const int64_t *edges = at->counts + at->found[done] * (is_backward ? 1 : at->size),
                      stride = is_backward ? at->size : 1;
        for (int64_t other = 0; other < at->size; other++)
            if (!marks[other] && edges[other * stride]) marks[at->found[count++] = other] = true;
    }
    return count;
}

/* Searches backward from each unmarked state in turn. The last root is in a closed class, as in Kosaraju's
 * algorithm. Returns it, or -1 if all were marked. */
static int64_t recurrent_state(const chain *at, bool *marks)
{
    int64_t last = -1;
    for (int64_t state = 0; state < at->size; state++)
        if (!marks[state] && at->leaving[state]) search(at, last = state, true, marks);
    return last;
}

static kl_small_string name_of(const kl_value *states, int64_t state)
{
    kl_cell cell = kl_cell_of(states, state);
    const char *text = kl_cell_text(&cell);
    return kl_excerpt(text, (int64_t)strlen(text));
}

/* Lists the only closed class in `found`, and returns its size; or returns 0, with a note. */
static int64_t find_closed_class(chain *at, const kl_value *states)
{
    kl_job *job = at->arena.job;
    for (int64_t state = 0; state < at->size; state++) {
        if (at->leaving[state] || !at->is_entered[state]) continue;
        kl_note(job, "there is no stationary distribution, since nothing was seen to follow %s",
                name_of(states, state).text);
        return 0;
    }
    bool *marks = kl_arena_alloc(&at->arena, 3, at->size);
    const int64_t recurrent = marks ? recurrent_state(at, marks) : -1;
    if (recurrent < 0) {
        kl_note(job, "there is no stationary distribution, since no pair was counted");
        return 0;
    }
    search(at, recurrent, true, marks + at->size);
    const int64_t rival = recurrent_state(at, marks + at->size);
    if (rival < 0) return search(at, recurrent, false, marks + 2 * at->size);
    kl_note(job,
            "there is no single stationary distribution: %s and %s never lead to each other, so the long run "
            "depends on the start",
            name_of(states, rival).text, name_of(states, recurrent).text);
    return 0;
}

static void normalise(double *shares, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += shares[i];
    for (int64_t i = 0; i < count; i++) shares[i] /= sum;
}

typedef struct {
    double *matrix;
    int64_t size, last;
    double exits; /* the chance of going from state `last` to an earlier one */
} elimination;

static void bypass_last(void *state, int64_t first, int64_t end)
{
    const elimination step = *(const elimination *)state;
    const double *restrict onward = step.matrix + step.last * step.size;
    for (int64_t i = first; i < end; i++) {
        double *restrict row = step.matrix + i * step.size;
        const double visits = row[step.last] /= step.exits;
        for (int64_t j = 0; visits > 0 && j < step.last; j++) row[j] += visits * onward[j];
    }
}

static void eliminate(chain *at, int64_t size, double *shares)
{
    kl_job *job = at->arena.job;
    double *matrix = kl_arena_alloc(&at->arena, size * size, sizeof *matrix),
           *own = kl_arena_alloc(&at->arena, size, sizeof *own);
    for (int64_t i = 0; own && i < size; i++)
        for (int64_t j = 0; j < size; j++)
            matrix[i * size + j] = at->chances[at->found[i] * at->size + at->found[j]];
    for (int64_t last = size; last-- > 1 && job->status == KL_OK;) {
        elimination step = {matrix, size, last, 0};
        for (int64_t j = 0; j < last; j++) step.exits += matrix[last * size + j];
        kl_in_parallel(job, last, 4 * last, bypass_last, &step);
    }
    if (job->status != KL_OK) return;
    own[0] = 1;
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = i + 1; j < size; j++) own[j] += own[i] * matrix[i * size + j];
    normalise(own, size);
    for (int64_t i = 0; i < size; i++) shares[at->found[i]] = own[i];
}

typedef struct {
    const chain *at;
    const double *shares;
    double *next;
} iteration;

static void step_columns(void *state, int64_t first, int64_t end)
{
    const iteration step = *(const iteration *)state;
    double *restrict next = step.next;
    memset(next + first, 0, (size_t)(end - first) * sizeof *next);
    for (int64_t i = 0; i < step.at->size; i++) {
        const double share = step.shares[i], *restrict row = step.at->chances + i * step.at->size;
        for (int64_t j = first; share > 0 && j < end; j++) next[j] += share * row[j];
    }
}

/* Starts from how often each state was seen, which is close. A sixteenth of each share stays put, so that a
 * periodic chain settles too. Returns whether it did. */
static bool iterate(chain *at, int64_t size, double *shares)
{
    iteration step = {at, shares, kl_arena_alloc(&at->arena, at->size, sizeof *step.next)};
    for (int64_t i = 0; i < size; i++) shares[at->found[i]] = (double)at->leaving[at->found[i]];
    for (int done = 0; done < MAX_ITERATIONS; done++) {
        normalise(shares, at->size);
        if (kl_in_parallel(at->arena.job, at->size, KL_MIN(at->size, 1024), step_columns, &step) != KL_OK)
            break;
        double residual = 0;
        for (int64_t i = 0; i < at->size; i++) residual += fabs(step.next[i] - shares[i]);
        if (residual < 1e-13) return true;
        for (int64_t i = 0; i < at->size; i++) shares[i] += 15 * step.next[i];
    }
    return false;
}

static kl_value *solve(chain *at, int64_t size)
{
    kl_job *job = at->arena.job;
    kl_value *shares = kl_vector(job, KL_FLOAT64, at->size);
    if (!shares || (size > MAX_ELIMINATED_AT_ONCE && iterate(at, size, shares->data))) return shares;
    if (size <= MAX_ELIMINATED && kl_has_room(job, 8.0 * (double)(size * size))) {
        eliminate(at, size, shares->data);
        return shares;
    }
    kl_note(job,
            "the stationary distribution is left out: this chain settles slowly, and its %s states are too "
            "many to solve for directly",
            kl_format_count(size).text);
    kl_release(shares);
    return NULL;
}

kl_value *kl_stationary(kl_job *job, const kl_value *transitions)
{
    const kl_value *states = kl_get(transitions, "states");
    chain at = {{.job = job},
                kl_elements(states),
                kl_get(transitions, "count")->data,
                .chances = kl_get(transitions, "probability")->data};
    at.leaving = kl_arena_alloc(&at.arena, at.size, sizeof *at.leaving);
    at.is_entered = kl_arena_alloc(&at.arena, at.size, sizeof *at.is_entered);
    at.found = kl_arena_alloc(&at.arena, at.size, sizeof *at.found);
    for (int64_t from = 0; at.found && from < at.size; from++)
        for (int64_t to = 0; to < at.size; to++) {
            at.leaving[from] += at.counts[from * at.size + to];
            at.is_entered[to] |= at.counts[from * at.size + to] > 0;
        }
    const kl_outer_step outer = kl_begin_inner_step(job);
    const int64_t size = at.found ? find_closed_class(&at, states) : 0;
    kl_value *shares = size ? solve(&at, size) : NULL;
    kl_end_inner_step(job, outer);
    kl_arena_free(&at.arena);
    return kl_delivered(job, shares);
}
