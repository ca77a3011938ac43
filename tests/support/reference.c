#include "tests/support/reference.h"

#include "tests/support/support.h"

static double *as_doubles(const kl_value *array)
{
    double *values = scratch(kl_elements(array), sizeof *values);
    for (int64_t i = 0; i < kl_elements(array); i++) values[i] = kl_real_at(array, i);
    return values;
}

static double squared_distance(const double *a, const double *b, int64_t columns)
{
    double sum = 0;
    for (int64_t j = 0; j < columns; j++) sum = fma(a[j] - b[j], a[j] - b[j], sum);
    return sum;
}

static double assign(const double *x, int64_t rows, int64_t columns, const double *centroids, int k,
                     int32_t *labels)
{
    long double inertia = 0;
    for (int64_t i = 0; i < rows; i++) {
        double best = (double)INFINITY;
        labels[i] = -1;
        for (int c = 0; c < k; c++) {
            double distance = squared_distance(x + i * columns, centroids + c * columns, columns);
            if (distance < best) labels[i] = c;
            best = fmin(best, distance);
        }
        if (labels[i] >= 0) inertia += best;
    }
    return (double)inertia;
}

double reference_assign(const kl_value *points, const double *centroids, int k, int32_t *labels)
{
    return assign(as_doubles(points), kl_rows(points), kl_columns(points), centroids, k, labels);
}

static int64_t *find_means(const double *x, int64_t rows, int64_t columns, const int32_t *labels, int k,
                           double *means)
{
    long double *sums = scratch(k * columns, sizeof *sums);
    int64_t *sizes = scratch(k, sizeof *sizes);
    for (int64_t i = 0; i < rows; i++) {
        sizes[labels[i]]++;
        for (int64_t j = 0; j < columns; j++) sums[labels[i] * columns + j] += x[i * columns + j];
    }
    for (int64_t i = 0; i < k * columns; i++) {
        int64_t size = sizes[i / columns];
        means[i] = (double)(sums[i] / size);
    }
    return sizes;
}

static int32_t first_empty(const int32_t *labels, int64_t rows, int k)
{
    bool *has_rows = scratch(k, sizeof *has_rows);
    for (int64_t i = 0; i < rows; i++) has_rows[labels[i]] = true;
    for (int32_t c = 0; c < k; c++)
        if (!has_rows[c]) return c;
    return -1;
}

/* Gives the lowest empty cluster the row that is farthest from its centroid, ties to the lowest row, until no
 * cluster is empty. A row moves once at most, and may leave its own cluster empty. Returns the rows moved. */
static int refill(const double *x, int64_t rows, int64_t columns, int k, reference_fit *fit)
{
    double *distances = scratch(rows, sizeof *distances);
    for (int64_t i = 0; i < rows; i++)
        distances[i] = squared_distance(x + i * columns, fit->centroids + fit->labels[i] * columns, columns);
    int moved = 0;
    for (int32_t empty; (empty = first_empty(fit->labels, rows, k)) >= 0; moved++) {
        int64_t farthest = 0;
        for (int64_t i = 1; i < rows; i++)
            if (distances[i] > distances[farthest]) farthest = i;
        assert_true(distances[farthest] > 0); /* or fewer than k rows are distinct */
        fit->labels[farthest] = empty;
        distances[farthest] = 0;
    }
    return moved;
}

reference_fit reference_lloyd(const kl_value *points, int k, int max_iterations)
{
    int64_t rows = kl_rows(points), columns = kl_columns(points);
    const double *x = as_doubles(points);
    int32_t *before = scratch(rows, sizeof *before);
    reference_fit fit = {.labels = scratch(rows, sizeof *fit.labels),
                         .centroids = scratch(k * columns, sizeof *fit.centroids)};
    memcpy(fit.centroids, x, (size_t)(k * columns) * sizeof *x);
    for (bool moved = true; moved && fit.iterations < max_iterations;) {
        assign(x, rows, columns, fit.centroids, k, fit.labels);
        moved = fit.iterations++ == 0 || memcmp(before, fit.labels, (size_t)rows * sizeof *before) != 0;
        fit.refills += refill(x, rows, columns, k, &fit);
        memcpy(before, fit.labels, (size_t)rows * sizeof *before);
        find_means(x, rows, columns, fit.labels, k, fit.centroids);
    }
    fit.inertia = assign(x, rows, columns, fit.centroids, k, fit.labels);
    return fit;
}

static double distance_by(const char *metric, const double *a, const double *b, int64_t columns)
{
    if (!metric || strcmp(metric, "sqeuclidean") == 0) return squared_distance(a, b, columns);
    if (strcmp(metric, "euclidean") == 0) return sqrt(squared_distance(a, b, columns));
    if (strcmp(metric, "cityblock") == 0) {
        double blocks = 0;
        for (int64_t j = 0; j < columns; j++) blocks += fabs(a[j] - b[j]);
        return blocks;
    }
    long double dot = 0, a_square = 0, b_square = 0;
    for (int64_t j = 0; j < columns; j++) {
        dot += (long double)a[j] * b[j];
        a_square += (long double)a[j] * a[j];
        b_square += (long double)b[j] * b[j];
    }
    return (double)(1 - dot / sqrtl(a_square * b_square));
}

double reference_silhouette(const kl_value *points, const int32_t *labels, int k, reference_scoring scoring)
{
    int64_t rows = kl_rows(points), columns = kl_columns(points), counted = 0;
    const double *x = as_doubles(points);
    double *sums = scratch(k, sizeof *sums), *sizes = scratch(k, sizeof *sizes), total = 0;
    for (int64_t i = 0; i < rows; i++)
        if (labels[i] >= 0) sizes[labels[i]]++;
    for (int64_t i = 0; i < rows; i++) {
        double value = (double)NAN, b = (double)INFINITY;
        int32_t own = labels[i], neighbor = -1;
        memset(sums, 0, (size_t)k * sizeof *sums);
        for (int64_t other = 0; own >= 0 && other < rows; other++)
            if (labels[other] >= 0 && other != i)
                sums[labels[other]] +=
                    distance_by(scoring.metric, x + i * columns, x + other * columns, columns);
        for (int c = 0; own >= 0 && c < k; c++) {
            if (c == own || !(sums[c] / sizes[c] < b)) continue;
            b = sums[c] / sizes[c];
            neighbor = c;
        }
        if (neighbor >= 0) {
            double a = sums[own] / (sizes[own] - 1);
            value = sizes[own] == 1 ? scoring.singleton : a == b ? 0 : (b - a) / fmax(a, b);
            total += value;
            counted++;
        }
        if (scoring.values) scoring.values[i] = value;
        if (scoring.neighbors) scoring.neighbors[i] = neighbor;
    }
    return total / (double)counted;
}

double reference_calinski_harabasz(const kl_value *points, const int32_t *labels, int k)
{
    int64_t rows = kl_rows(points), columns = kl_columns(points);
    const double *x = as_doubles(points);
    double *means = scratch(k * columns, sizeof *means), *mean = scratch(columns, sizeof *mean), within = 0,
           between = 0;
    const int64_t *sizes = find_means(x, rows, columns, labels, k, means);
    find_means(x, rows, columns, scratch(rows, sizeof *labels), 1, mean);
    for (int64_t i = 0; i < rows; i++)
        within += squared_distance(x + i * columns, means + labels[i] * columns, columns);
    for (int c = 0; c < k; c++)
        between += (double)sizes[c] * squared_distance(means + c * columns, mean, columns);
    return k < 2 ? (double)NAN : between / (k - 1) / (within / (double)(rows - k));
}

double reference_davies_bouldin(const kl_value *points, const int32_t *labels, int k)
{
    int64_t rows = kl_rows(points), columns = kl_columns(points);
    const double *x = as_doubles(points);
    double *means = scratch(k * columns, sizeof *means), *radii = scratch(k, sizeof *radii), sum = 0;
    const int64_t *sizes = find_means(x, rows, columns, labels, k, means);
    for (int64_t i = 0; i < rows; i++)
        radii[labels[i]] += sqrt(squared_distance(x + i * columns, means + labels[i] * columns, columns)) /
                            (double)sizes[labels[i]];
    for (int a = 0; a < k; a++) {
        double worst = 0;
        for (int b = 0; b < k; b++)
            if (b != a)
                worst = fmax(worst,
                             (radii[a] + radii[b]) /
                                 sqrt(squared_distance(means + a * columns, means + b * columns, columns)));
        sum += worst;
    }
    return k < 2 ? (double)NAN : sum / k;
}

kl_value *new_blobs(const char *name, kl_dtype dtype, int64_t rows, int64_t columns, int centres,
                    double scale, double offset)
{
    kl_value *points = new_array(name, dtype, rows, columns);
    double *places = scratch(centres * columns, sizeof *places);
    for (int64_t i = 0; i < centres * columns; i++) places[i] = 3 * random_normal();
    for (int64_t i = 0; i < rows; i++) {
        const double *place = places + random_below(centres) * columns;
        for (int64_t j = 0; j < columns; j++)
            set_element(points, i * columns + j, (place[j] + random_normal()) * scale + offset);
    }
    return points;
}
