/* One instruction set's back end. */
#include "kernels/cpu/passes.h"

const kl_backend VARIANT(backend) = {
    .fill = kl_cpu_fill,
    .wait = kl_cpu_rest,
    .close = kl_cpu_rest,
    .convert = VARIANT(convert),
    .arithmetic = VARIANT(arithmetic),
    .extent = VARIANT(extent),
    .count = VARIANT(count),
    .distinct = VARIANT(distinct),
    .assign = VARIANT(assign),
    .move = VARIANT(move),
    .centre = VARIANT(centre),
    .spread = VARIANT(spread),
    .score = VARIANT(score),
    .draw = VARIANT(draw),
    .pairs = VARIANT(pairs),
    .pair_scores = VARIANT(pair_scores),
    .directions = VARIANT(directions),
    .screen = VARIANT(screen),
    .confirm = VARIANT(confirm),
    .cosines = VARIANT(cosines),
    .rank = VARIANT(rank),
    .index_links = VARIANT(index_links),
    .units = VARIANT(units),
    .products = VARIANT(products),
};
