// The eigenpairs of diag(d) + rho z z', for distinct d, nonzero z and rho > 0.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// Eigenvalue i is origins[i] + offsets[i], where the origin is the nearest d. Kept apart, they
/// give every difference from a d to full relative accuracy. All vectors are padded.
struct Secular {
  Index size;
  const double* poles;  ///< d, in any order.
  double* weights;      ///< The z for which the computed eigenvalues are exact.
  double* origins;
  double* offsets;

  /// Writes the unit eigenvector of eigenvalue i.
  void eigenvector(Index i, double* out) const;
};

/// `poles` and `z` are padded, and |z| <= 1.
Secular solve_secular(Arena& arena, Index size, const double* poles, const double* z, double rho);

}  // namespace cancor
