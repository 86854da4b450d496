// Products in float32 take half the time. They serve as they are where their error is within the
// tolerance, and otherwise as the start for a correction in float64, if few pairs are wanted.
#pragma once

#include "fitting/centred_data.hpp"

namespace cancor {

/// Says whether it served. It does not where it would not pay, where float32 cannot show that the
/// ranks are full and no correlation is 1, or where the pairs cannot be proved.
bool solve_in_float32(Arena& arena, CentredData& problem, const Options& options,
                      const Layout& layout, double* record);

}  // namespace cancor
