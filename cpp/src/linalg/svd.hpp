// The singular value decomposition, by eigenvectors of the rows' products, taken level by level.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// a = left' diag(values) right, with values in descending order. Both hold their vectors as rows.
struct Svd {
  Matrix<double> left;  ///< Square and orthogonal.
  double* values;
  Matrix<double> right;  ///< A row is zero where its value is.
};

/// For rows <= cols. Only rows are mixed, so each column keeps its relative accuracy however the
/// columns differ in size. Two right vectors are orthogonal to about `tolerance`.
Svd svd(Arena& arena, const Matrix<double>& a, double tolerance = 1e-12);

/// The same, in place, given left = V' and right = V' a for the eigenvectors V of a a'.
void finish_svd(const Svd& parts, double tolerance);

/// Replaces the rows from `first` on with ones that complete the orthonormal rows before them.
void complete_rows(const Matrix<double>& rows, Index first);

}  // namespace cancor
