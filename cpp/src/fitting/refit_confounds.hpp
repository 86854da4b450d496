// Confounds that were regressed out on some rows, fitted again on others from sums alone.
#pragma once

#include "fitting/centred_data.hpp"

namespace cancor {

/// Sums over the new rows, of the confounds' basis Q that was orthonormal on the old ones.
struct BasisSums {
  Matrix<double> totals;                     ///< One row.
  Matrix<double> products;                   ///< Q'Q, whole.
  std::array<Matrix<double>, 2> with_sides;  ///< Q'R, for the residuals R as they were summed.
};

/// Turns the sums, and the problem's effects, into those of the new residuals. Adds to `summed` the
/// squares of the terms that this takes away. Fails if the confounds lose rank. Uses up `basis`.
bool refit_confounds(Arena& arena, CentredData& problem, const Covariances<double>& sums,
                     const BasisSums& basis, std::array<double*, 2> summed);

}  // namespace cancor
