#pragma once

#include "resampling/pairings.hpp"
#include "resampling/stepwise.hpp"

namespace cancor {

/// One step's statistic for any pairing of rows. Y's residuals are moved, cleared again of what is
/// known of X's rows (Freedman and Lane, 1983), and whitened on the rows that take part.
class Refitted {
 public:
  /// `removed` has a direction in each row: the confounds, and any earlier pairs.
  Refitted(Arena& arena, const Variates& variates, const Matrix<double>& removed,
           const Pairings& pairings);

  /// The dimensions that the rows taking part have left.
  double dimension() const;
  /// Writes -ln L, then the first penalised correlation.
  void test(Index pairing, double* out) const;

 private:
  /// The rows, less the mean of each run.
  Matrix<double> take_centred(Arena& arena, const Matrix<double>& values, const Index* rows) const;
  /// The lower triangular map that whitens the residuals of `values` under a side's penalty.
  Matrix<double> whitener(Arena& arena, const Matrix<double>& values, int side) const;
  Matrix<double> whitened_x(Arena& arena, const Matrix<double>& values) const;
  /// Writes both statistics of whitened `x` and centred `y`.
  void compare(const Matrix<double>& x, const Matrix<double>& y, double* out) const;

  const Pairings& pairings_;
  double to_correlation_;
  std::array<double, 2> observed_{};
  std::array<Matrix<double>, 2> penalties_;
  Matrix<double> removed_;    // Orthonormal columns, on X's rows.
  Matrix<double> moving_;     // For shifts: the same directions, on all rows.
  Matrix<double> x_rest_;     // Residuals, on X's rows.
  Matrix<double> x_;          // Those, whitened.
  Matrix<double> y_;          // Residuals, on all rows.
  Matrix<double> y_unmoved_;  // Those on X's rows.
};

}  // namespace cancor
