#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// a = upper' upper, and inverse = upper^-T (lower triangular), so that inverse a inverse' = I.
/// A column whose pivot is not above the threshold is skipped: its row is zero in both.
template <class T>
struct Cholesky {
  Matrix<T> upper;
  Matrix<T> inverse;
};

/// Factorises the symmetric matrix `a` in place; it becomes `upper`.
template <class T>
Cholesky<T> cholesky(Arena& arena, const Matrix<T>& a, double threshold);

/// For when only the pivots are wanted: sets `upper` on and above the diagonal, at half the cost.
template <class T>
void factorise_in_place(const Matrix<T>& a);

inline bool has_all_pivots(const Matrix<double>& upper) {
  for (Index j = 0; j < upper.rows; ++j) {
    if (upper(j, j) == 0) return false;
  }
  return true;
}

}  // namespace cancor
