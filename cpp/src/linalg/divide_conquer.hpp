#pragma once

#include "linalg/symmetric_eigen.hpp"
#include "linalg/tridiagonal.hpp"

namespace cancor {

/// The leading eigenpairs of a large tridiagonal matrix, for when many vectors are wanted: nearly
/// all the work is in products. Destroys the diagonal and the coupling.
void solve_by_division(const Tridiagonal<double>& form, Index value_count,
                       const Eigenpairs<double>& out);

}  // namespace cancor
