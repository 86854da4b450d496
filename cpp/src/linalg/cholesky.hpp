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
Cholesky<T> cholesky(Arena& arena, const Matrix<T>& a, std::type_identity_t<T> threshold);

/// For when only the pivots are wanted: sets `upper` on and above the diagonal, at half the cost.
template <class T>
void factorise_in_place(const Matrix<T>& a);

/// Marks the columns that a factorisation takes if each step takes the largest pivot left, until
/// none is above the threshold. They are about the best conditioned set of their number.
bool* independent_columns(Arena& arena, const Matrix<double>& a, double threshold);

/// X with upper X = I, by back substitution, which keeps that residual small. Rows without a pivot
/// stay zero.
Matrix<double> triangular_inverse(Arena& arena, const Matrix<double>& upper);

inline bool has_all_pivots(const Matrix<double>& upper) {
  for (Index j = 0; j < upper.rows; ++j) {
    if (upper(j, j) == 0) return false;
  }
  return true;
}

}  // namespace cancor
