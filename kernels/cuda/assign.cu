/* Nearest centroids for every set. This lays the centroids out; assign_narrow.cu or assign_wide.cu screens
 * the rows, and assign_confirm.cu settles the few that they leave open. */
#include "kernels/cuda/assign.cuh"

namespace kl {
namespace {

/* What numbering an estimate adds to the error, in the units of kl_screen_for, where it lacks the row's norm.
 */
constexpr int NUMBER_ERROR = 22;

__host__ __device__ int32_t places_of(kl_set set)
{
    return int32_t(kl_round_up(set.k, TILE_CENTROIDS));
}

__device__ void place_set(const kl_assign_pass &pass, const Prepared &prepared, int s, int32_t place)
{
    const kl_set set = pass.sets.list[s];
    const int64_t size = pass.labels.wide ? 4 : 1;
    prepared.sets[s] = {set.k, place,
                        static_cast<char *>(pass.labels.data) + set.slot * pass.labels.stride * size,
                        static_cast<char *>(pass.before.data) + set.slot * pass.before.stride * size};
}

/* A warp prepares one place. */
template <typename T>
__global__ void prepare_kernel(kl_assign_pass pass, int64_t columns, Prepared prepared)
{
    const int64_t place = grid_thread() / WARP;
    int64_t label = place;
    int s = 0;
    while (s + 1 < pass.sets.count && label >= places_of(pass.sets.list[s]))
        label -= places_of(pass.sets.list[s++]);
    if (label == 0 && lane() == 0) place_set(pass, prepared, s, int32_t(place));
    for (int64_t j = grid_thread(); j < prepared.chunks * CHUNK; j += grid_threads())
        static_cast<T *>(prepared.centre)[j] = j < columns ? T(pass.centre[j]) : 0;

    const bool real = label < pass.sets.list[s].k;
    const double *centroid = pass.centroids + (pass.sets.list[s].first + label) * columns;
    auto coordinate = [&](int64_t j) {
        return real && j < columns ? (centroid[j] - pass.centre[j]) * pass.zoom : 0;
    };
    double norm = 0;
    for (int64_t j = lane(); j < columns; j += WARP) {
        norm += coordinate(j) * coordinate(j);
        prepared.turned[j * prepared.places + place] = real ? centroid[j] : 0;
    }
    norm = across_warp(norm, [](double a, double b) { return a + b; });
    const bool far = kl_screen_is_far(norm);
    if (lane() == 0) prepared.norms[place] = !real ? KL_SCREEN_NOBODY : far ? KL_SCREEN_FAR : float(norm);

    constexpr int QUARTERS = CHUNK / 4;
    for (int quarter = lane(); quarter < prepared.chunks * QUARTERS; quarter += WARP) {
        float values[4];
        for (int i = 0; i < 4; i++) values[i] = far ? 0 : float(-2 * coordinate(4 * quarter + i));
        if (!prepared.narrow)
            prepared.panels[place / PANEL * prepared.chunks + quarter / QUARTERS].put(
                int(place % PANEL), quarter % QUARTERS, split(values));
        else if (quarter == 0) prepared.narrow[place] = {values[0], values[1], values[2], values[3]};
    }
}

} // namespace

void assign(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    const bool is_narrow = block.columns <= NARROW_COLUMNS;
    Prepared prepared = {};
    for (int s = 0; s < pass->sets.count; s++) prepared.places += places_of(pass->sets.host_list[s]);
    prepared.places = kl_round_up(prepared.places, PANEL);
    prepared.chunks = int(kl_divide_up(block.columns, CHUNK));
    prepared.words = kl_divide_up(block.rows, WARP);
    /* A few float32 products err by less than a step does. */
    prepared.screen =
        kl_screen_for(block.columns, is_narrow ? STEP_ERROR : CHUNK_ERROR + NUMBER_ERROR, prepared.chunks);

    Scratch scratch(device);
    prepared.sets = scratch.take<PlacedSet>(pass->sets.count);
    if (is_narrow) prepared.narrow = scratch.take<float4>(prepared.places);
    else prepared.panels = scratch.take<PanelChunk>(prepared.places / PANEL * prepared.chunks);
    prepared.norms = scratch.take<float>(prepared.places);
    prepared.turned = scratch.take<double>(prepared.places * block.columns);
    prepared.centre = scratch.take<double>(prepared.chunks * CHUNK);
    prepared.open = scratch.take<uint32_t>(pass->sets.count * prepared.words);
    launch(device, {"prepare", 0, prepared.places / TILE_CENTROIDS, TILE_CENTROIDS * WARP},
           block.dtype == KL_FLOAT32 ? prepare_kernel<float> : prepare_kernel<double>, *pass, block.columns,
           prepared);
    if (is_narrow) assign_narrow(device, block, *pass, prepared);
    else assign_wide(device, block, *pass, prepared);
    confirm_labels(device, block, *pass, prepared);
}

} // namespace kl
