#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// a = left diag(values) right', thin, with values in descending order.
struct Svd {
  Matrix<double> left;
  double* values;
  Matrix<double> right;
};

/// Errors are a few eps times the largest singular value.
Svd svd(Arena& arena, const Matrix<double>& a);

/// For rows <= cols and columns of very different sizes: each column keeps its relative accuracy.
Svd graded_svd(Arena& arena, const Matrix<double>& a);

}  // namespace cancor
