#pragma once

#include "linalg/symmetric_eigen.hpp"
#include "linalg/tridiagonal.hpp"

namespace cancor {

/// The leading eigenpairs of a small tridiagonal matrix, or of one in each lane. Destroys the
/// diagonal and the coupling.
template <class T>
void solve_by_ql(Arena& arena, const Tridiagonal<T>& form, Index value_count,
                 const Eigenpairs<T>& out);

}  // namespace cancor
