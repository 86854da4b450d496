#pragma once

#include <random>

#include "linalg/matrix.hpp"

namespace cancor {

/// Values that are uniform on (-1, 1), and the same on every call: starts for iterations.
inline Matrix<double> random_matrix(Arena& arena, Index rows, Index cols) {
  const auto out = matrix(arena, rows, cols);
  std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): results must repeat.
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) out(i, j) = static_cast<double>(generator()) * 0x1p-30 - 1;
  }
  return out;
}

}  // namespace cancor
