#include "engine/data/evaluate.h"

#include "engine/core/computed.h"

enum { INSTRUCTION_WORK = 8 };

/* A pass, and a reader for each operand that moves with the block. */
typedef struct {
    kl_job *job;
    kl_evaluate_pass pass;
    kl_row_reader readers[KL_MAX_OPERANDS];
    const kl_sparse *pattern; /* if set, operands that go by element are vectors of stored entries */
    int64_t row_bytes;        /* of all the operands */
} machine;

static bool moves(const kl_operand *operand)
{
    return operand->broadcast == KL_BY_ROW || operand->broadcast == KL_BY_ELEMENT;
}

static machine *open_machine(kl_arena *arena, const kl_compiled *compiled, int64_t columns, kl_dtype dtype,
                             uint64_t *undefined)
{
    machine *own = kl_arena_alloc(arena, 1, sizeof *own);
    if (!own) return NULL;
    own->job = arena->job;
    own->pass = (kl_evaluate_pass){compiled->program, NULL, dtype, undefined};
    kl_program *program = &own->pass.program;
    for (int i = 0; i < program->operand_count; i++) {
        kl_operand *operand = &program->operands[i];
        const int64_t width = operand->broadcast == KL_BY_ROW ? 1 : columns;
        if (moves(operand)) {
            own->readers[i] = kl_row_reader_open(arena, compiled->arrays[i], width, KL_AS_DENSE);
            own->row_bytes += width * kl_dtype_size(operand->dtype);
        } else if (compiled->arrays[i]) {
            operand->data = kl_whole_on_device(own->job, compiled->arrays[i]);
        }
    }
    for (int i = 0; own->job->status == KL_OK && i < program->operand_count; i++)
        if (moves(&program->operands[i])) kl_source_allow(&own->readers[i].values, own->row_bytes);
    return own->job->status == KL_OK ? own : NULL;
}

static void run_block(kl_job *job, void *state, kl_entries rows, void *to)
{
    machine *own = state;
    const int64_t first_row = rows.block.first_row;
    for (int i = 0; i < own->pass.program.operand_count; i++) {
        kl_operand *operand = &own->pass.program.operands[i];
        if (own->pattern && operand->broadcast == KL_BY_ELEMENT)
            operand->data =
                kl_read_rows(&own->readers[i], kl_integer_at(own->pattern->starts, first_row), rows.count)
                    .block.data;
        else if (moves(operand))
            operand->data = kl_read_rows(&own->readers[i], first_row, rows.block.rows).block.data;
    }
    own->pass.to = to;
    if (job->status == KL_OK) job->device->backend->evaluate(job->device, rows, &own->pass);
}

typedef struct {
    kl_computed computed;
    kl_compiled compiled;
} expression_array;

static void evaluate(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    const kl_compiled *compiled = &((const expression_array *)computed)->compiled;
    const double work = INSTRUCTION_WORK * compiled->program.length;
    const int64_t columns = computed->columns;
    kl_arena arena = {.job = job};
    machine *own = open_machine(&arena, compiled, columns, computed->dtype, &found->count);
    for (int64_t first = rows.first, count;
         first < rows.end &&
         kl_advance(job, (double)(first - rows.first) / (double)(rows.end - rows.first)) == KL_OK;
         first += count) {
        count =
            KL_MIN(rows.end - first, kl_band_length(job, (kl_band_cost){work * (double)columns, columns, 1}));
        for (int i = 0; i < compiled->program.operand_count; i++)
            if (moves(&compiled->program.operands[i]))
                count = kl_rows_in_block(&own->readers[i], (kl_part){first, first + count}, 0);
        run_block(job, own,
                  (kl_entries){{NULL, computed->dtype, count, columns, first}, .count = count * columns},
                  kl_place_of_row(computed, to, first - rows.first));
    }
    kl_arena_free(&arena);
}

static kl_value *array_of_rows(kl_job *job, const kl_compiled *compiled, kl_dtype dtype, int64_t columns,
                               int ndim, const int64_t *shape)
{
    expression_array *own = kl_computed_new(job, sizeof *own, evaluate, dtype, columns);
    if (!own) return NULL;
    own->compiled = *compiled;
    for (int i = 0; i < compiled->program.operand_count; i++)
        if (compiled->arrays[i])
            kl_add_input(job, &own->computed, compiled->arrays[i],
                         moves(&compiled->program.operands[i]) ? KL_DENSE_INPUT : KL_UNCACHED_INPUT);
    return kl_computed_array(job, &own->computed, ndim, shape);
}

kl_value *kl_expression_array(kl_job *job, const kl_compiled *compiled, const kl_value *outline,
                              kl_dtype dtype)
{
    const int64_t columns = kl_is_vector(outline) ? 1 : kl_columns(outline);
    return kl_with_names_of(outline,
                            array_of_rows(job, compiled, dtype, columns, outline->ndim, outline->shape));
}

/* Returns a sparse matrix whose positions every operand that goes by element shares, or NULL. */
static kl_value *common_pattern(const kl_compiled *compiled)
{
    kl_value *matrix = NULL;
    for (int i = 0; i < compiled->program.operand_count; i++) {
        if (compiled->program.operands[i].broadcast != KL_BY_ELEMENT) continue;
        const kl_sparse *sparse = kl_sparse_of(compiled->arrays[i]);
        if (!sparse || (matrix && sparse->indices != kl_sparse_of(matrix)->indices)) return NULL;
        matrix = compiled->arrays[i];
    }
    return matrix && !kl_is_vector(matrix) ? matrix : NULL;
}

/* Evaluates the expression with 0 for the sparse operands: once, or for each row or column that can differ.
 */
static bool keeps_zeros(kl_job *job, kl_compiled zeroed, const kl_value *matrix)
{
    kl_program *program = &zeroed.program;
    for (int i = 0; i < program->length; i++)
        if (program->instructions[i].opcode < KL_OP_LOOK_UP &&
            program->operands[program->instructions[i].operand].broadcast == KL_BY_ELEMENT)
            program->instructions[i].opcode = KL_OP_CONSTANT;
    int64_t shape[2] = {1, 1};
    for (int i = 0; i < program->operand_count; i++) {
        const kl_broadcast broadcast = program->operands[i].broadcast;
        if (broadcast == KL_BY_ROW) shape[0] = kl_rows(matrix);
        if (broadcast == KL_BY_COLUMN) shape[1] = kl_columns(matrix);
        if (broadcast != KL_BY_ELEMENT) continue;
        program->operands[i] = (kl_operand){.broadcast = KL_FOR_ALL};
        zeroed.arrays[i] = NULL;
    }
    kl_value *results = array_of_rows(job, &zeroed, KL_FLOAT64, shape[1], 2, shape);
    bool are_zeros = results != NULL;
    if (!results) return false;
    for (kl_walk at = kl_walk_over(job, results, kl_all_elements(results)); kl_walk_on(&at);) {
        for (int64_t i = 0; i < at.count; i++) are_zeros &= ((const double *)at.data)[i] == 0;
        if (!are_zeros) at.end = 0;
    }
    kl_release(results);
    return are_zeros && job->status == KL_OK;
}

kl_value *kl_evaluate_sparse(kl_job *job, const kl_compiled *compiled, kl_dtype dtype, uint64_t *undefined)
{
    kl_value *matrix = job->status == KL_OK ? common_pattern(compiled) : NULL;
    if (!matrix || !keeps_zeros(job, *compiled, matrix)) return NULL;
    kl_compiled on_entries = *compiled;
    for (int i = 0; i < compiled->program.operand_count; i++)
        if (compiled->program.operands[i].broadcast == KL_BY_ELEMENT)
            on_entries.arrays[i] = kl_sparse_of(compiled->arrays[i])->values;
    kl_arena arena = {.job = job};
    const kl_mirror count = kl_mirror_alloc(&arena, 1, sizeof *undefined);
    machine *own = open_machine(&arena, &on_entries, 1, dtype, count.device);
    if (own) own->pattern = kl_sparse_of(matrix);
    kl_value *made =
        kl_mapped_entries(job, matrix, dtype, INSTRUCTION_WORK * compiled->program.length, run_block, own);
    if (kl_download(job, count) == KL_OK) *undefined += *(const uint64_t *)count.host;
    kl_arena_free(&arena);
    return kl_delivered(job, made);
}
