// Infinite penalties on both sides need no whitening, so a few pairs of many columns come from
// passes over the rows, and no product of the columns is formed.
#pragma once

#include "fitting/centred_data.hpp"

namespace cancor {

/// Says whether it served. It does not where it would not pay, where a part of a side does not show
/// that its rank is full, or where the pairs converge too slowly.
bool solve_by_passes(Arena& arena, CentredData& problem, const Options& options,
                     const Layout& layout, double* record);

}  // namespace cancor
