// The dense problem of several sets: each is whitened, and one eigenproblem joins them.
#pragma once

#include "models/sets/unit_columns.hpp"

namespace cancor {

/// A set where its M is the identity. A vector v there has scores v' scores.
struct WhitenedSet {
  Matrix<double> scores;
  /// Its weights are v' to_weights; if `by_rows`, those times Z', times `metric`.
  Matrix<double> to_weights;
  bool by_rows;
  RowVector metric;
};

/// By principal axes, less those that are noise or that `pca` leaves out.
WhitenedSet whiten_set(Arena& arena, const ColumnSet& set, double dimension);

struct JointPairs {
  double* values;                       ///< lambda / (m - 1)
  std::vector<Matrix<double>> vectors;  ///< For each set, a row for each pair.
};

JointPairs joint_pairs(Arena& arena, std::span<const Matrix<double>> scores, Index count);

}  // namespace cancor
