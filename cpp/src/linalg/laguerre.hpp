#pragma once

#include "linalg/tridiagonal.hpp"

namespace cancor {

/// Sets `value` to the largest eigenvalue of a small tridiagonal matrix that is positive
/// semidefinite, and returns where it has converged: near ties it may not have.
template <class T>
MaskOf<T> largest_by_laguerre(const Tridiagonal<T>& form, T& value);

}  // namespace cancor
