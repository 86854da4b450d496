// Covariance matrices from the caller, which must prove to be such.
#pragma once

#include "summary/covariances.hpp"

namespace cancor {

class GivenCovariances {
 public:
  /// Loads Sxx, Syy and Sxy, and makes the checks that cost no more than reading them.
  GivenCovariances(Arena& arena, const std::array<Table, 3>& tables, double n_samples);

  /// Whether no correlation is far beyond 1. Only then may the sums be solved unproven.
  bool bounded() const;
  /// Throws unless the joint matrix is positive semidefinite, to the rounding of its type.
  void require_semidefinite() const;

  Covariances<double> sums;

 private:
  Matrix<double> gains_;  // 1 / std: a row for each side.
  double tolerance_;      // In a correlation.
};

}  // namespace cancor
