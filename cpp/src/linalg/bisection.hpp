#pragma once

#include "linalg/symmetric_eigen.hpp"
#include "linalg/tridiagonal.hpp"

namespace cancor {

/// The leading eigenpairs of a tridiagonal matrix, for when few vectors are wanted. Sturm counts
/// prove the place of each value in the spectrum, and residuals prove each vector. Returns false
/// if a vector cannot be proved.
bool solve_by_bisection(const Tridiagonal<double>& form, Index value_count,
                        const Eigenpairs<double>& out);

}  // namespace cancor
