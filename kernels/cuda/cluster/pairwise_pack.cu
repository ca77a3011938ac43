#include "kernels/cuda/cluster/pairwise_pack.cuh"

namespace kl {
namespace {

/* A warp takes a column. */
__global__ void centre_frame_kernel(kl_block block, int64_t columns, Frame frame)
{
    constexpr int EACH = 4, SAMPLE = EACH * WARP;
    const int64_t j = grid_thread() / WARP;
    if (j >= columns) return;
    float values[EACH], reach = 0;
    double sum = 0;
    for (int i = 0; i < EACH; i++)
        sum += double(values[i] = query_row(block, columns, frame,
                                            (i * WARP + lane()) * frame.count / SAMPLE)[j * PACKED]);
    const float mean = float(sum_across_warp(sum) / SAMPLE);
    for (float value : values) reach = fmaxf(reach, fabsf(value - mean));
    atomicMax(frame.reach, __float_as_int(reach));
    if (lane() == 0) frame.centre[j] = mean;
}

__global__ void split_queries_kernel(kl_block block, int64_t columns, Frame frame)
{
    const int64_t warp = grid_thread() / WARP, upper = warp * WARP_ROWS + lane() / 4;
    const float *rows[] = {query_row(block, columns, frame, upper),
                           query_row(block, columns, frame, upper + 8)},
                zoom = frame.zoom();
    float norms[2] = {};
    for (int chunk = 0; chunk < frame.chunks; chunk++)
        frame.halves[warp * frame.chunks + chunk].put(split_chunk(norms, [&](int r, int step, int i) {
            const int j = chunk * CHUNK + step * STEP_COLUMNS + lane() % 4 * 4 + i;
            return j < columns ? (__ldg(rows[r] + j * PACKED) - __ldg(frame.centre + j)) * (-2 * zoom) : 0;
        }));
    for (int r = 0; r < 2; r++) {
        const float norm = sum_over_quad(norms[r]) / 4;
        if (lane() % 4 == 0) frame.norms[upper + 8 * r] = norm;
    }
}

/* A quad of lanes takes one other. A place past the last holds that one again. */
__global__ void split_others_kernel(kl_pairs_pass pass, Frame frame, Others others)
{
    const int place = int(grid_thread() / 4), columns = int(pass.columns);
    const float *y = packed_row(pass.others, columns, others.first + min(place, others.count - 1)),
                zoom = frame.zoom();
    PanelChunk *chunks = others.chunks + int64_t{place / PANEL} * frame.chunks;
    float norm = 0;
#pragma unroll 4
    for (int quarter = lane() % 4; quarter < frame.chunks * CHUNK_QUARTERS; quarter += 4) {
        float values[4];
        for (int i = 0, j = 4 * quarter; i < 4; i++, j++) {
            values[i] = j < columns ? (__ldg(y + j * PACKED) - __ldg(frame.centre + j)) * zoom : 0;
            norm = fmaf(values[i], values[i], norm);
        }
        chunks[quarter / CHUNK_QUARTERS].put(place % PANEL, quarter % CHUNK_QUARTERS, split(values));
    }
    norm = sum_over_quad(norm);
    if (lane() % 4 == 0) others.norms[place] = norm;
}

} // namespace

Frame make_frame(kl_device *device, Scratch &scratch, kl_block block, const kl_pairs_pass &pass,
                 int64_t first, int64_t count)
{
    const int64_t padded = kl_round_up(count, MOST_QUERIES), chunks = kl_divide_up(pass.columns, CHUNK);
    const Frame frame = {first,
                         count,
                         scratch.take<float>(pass.columns),
                         scratch.take<int>(1),
                         scratch.take<float>(padded),
                         scratch.take<StoredRows>(padded / WARP_ROWS * chunks),
                         int(chunks)};
    fill(device, frame.reach, 0, sizeof *frame.reach);
    launch(device, {"prepare", 0, kl_divide_up(pass.columns * WARP, WARPGROUP), WARPGROUP},
           centre_frame_kernel, block, pass.columns, frame);
    launch(device, {"prepare", 0, padded / WARP_ROWS, WARP}, split_queries_kernel, block, pass.columns,
           frame);
    return frame;
}

void split_others(kl_device *device, const kl_pairs_pass &pass, const Frame &frame, Others others)
{
    launch(device, {"prepare", others.count * pass.columns * 8, kl_divide_up(others.count, PANEL), 4 * PANEL},
           split_others_kernel, pass, frame, others);
}

} // namespace kl
