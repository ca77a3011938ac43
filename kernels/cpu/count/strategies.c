/* The GPU's teaching strategies, with the same division of work among CPU threads. */
#include "kernels/cpu/passes.h"

enum { STAGE = 2048 };

static uint64_t occurrences(const uint32_t *slots, int count, uint32_t slot)
{
    uint32_t found = 0;
    for (int i = 0; i < count; i++) found += slots[i] == slot;
    return found;
}

/* A task owns one value, and reads the whole block for it. */
static void per_value_naive(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    int64_t count = block.rows * block.columns;
#pragma omp parallel for num_threads(device->threads) schedule(static)
    for (uint32_t slot = 0; slot < pass->slots; slot++) {
        uint32_t stage[STAGE];
        for (int64_t first = 0; first < count; first += STAGE) {
            int length = (int)KL_MIN(STAGE, count - first);
            VARIANT(find_slots)(block, pass, first, length, stage);
            pass->table[slot] += occurrences(stage, length, slot);
        }
    }
}

/* Each thread reads its own chunk once, and scans it in the cache for one value after another. */
static void per_value(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    int64_t count = block.rows * block.columns;
#pragma omp parallel num_threads(device->threads)
    {
        uint64_t found[KL_MAX_STRATEGY_BINS + KL_EXTRA_SLOTS] = {0};
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < count; first += STAGE) {
            uint32_t stage[STAGE];
            int length = (int)KL_MIN(STAGE, count - first);
            VARIANT(find_slots)(block, pass, first, length, stage);
            for (uint32_t slot = 0; slot < pass->slots; slot++)
                found[slot] += occurrences(stage, length, slot);
        }
#pragma omp critical(kl_per_value)
        for (uint32_t slot = 0; slot < pass->slots; slot++) pass->table[slot] += found[slot];
    }
}

static void count_tile(kl_block block, const kl_count_pass *pass, int64_t tile, uint32_t *table)
{
    for (int line = 0; line < KL_TILE_SIZE; line++) {
        kl_tile_line part = kl_line_of_tile(block.rows * block.columns, pass->width, tile, line);
        uint32_t slots[KL_TILE_SIZE];
        VARIANT(find_slots)(block, pass, part.first, part.length, slots);
        for (int i = 0; i < part.length; i++) table[slots[i]]++;
    }
}

/* Tiles are counted into a table each, or a table a thread. Then one thread sums the tables. */
static void per_tile(kl_device *device, kl_block block, const kl_count_pass *pass, bool table_each)
{
    int64_t tiles = kl_tile_count(block.rows * block.columns, pass->width);
    int64_t table_count = table_each ? tiles : device->threads, stride = kl_round_up(pass->slots, 16);
    uint32_t *tables = kl_cpu_scratch(device, table_count * stride * 4);
    if (!tables) return;
#pragma omp parallel for num_threads(device->threads) schedule(static)
    for (int64_t tile = 0; tile < tiles; tile++)
        count_tile(block, pass, tile, tables + (table_each ? tile : omp_get_thread_num()) * stride);
    for (int64_t table = 0; table < table_count; table++)
        for (uint32_t slot = 0; slot < pass->slots; slot++)
            pass->table[slot] += tables[table * stride + slot];
    free(tables);
}

void VARIANT(count_by_strategy)(kl_device *device, kl_block block, const kl_count_pass *pass)
{
    double start = kl_now_ms();
    if (pass->strategy == KL_PER_VALUE_NAIVE) per_value_naive(device, block, pass);
    else if (pass->strategy == KL_PER_VALUE) per_value(device, block, pass);
    else per_tile(device, block, pass, pass->strategy == KL_PER_TILE_NAIVE);
    kl_cpu_record(device, kl_strategy_name(pass->strategy), start, block, 1);
}
