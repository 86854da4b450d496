#pragma once

#include "models/ridge/stepwise.hpp"
#include "resampling/pairings.hpp"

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
  /// Of some rows of Y.
  struct Products {
    Matrix<double> with_removed;
    Matrix<double> gram;  // Of its residuals, penalised.
    Matrix<double> with_x;
  };
  /// X's part in further directions, and the map that whitens the rest of it.
  struct Lost {
    Matrix<double> coordinates;
    Matrix<double> whitener;
  };

  /// The rows, less the mean of each run.
  Matrix<double> take_centred(Arena& arena, const Matrix<double>& values, const Index* rows) const;
  Products products_of(Arena& arena, const Matrix<double>& y) const;
  /// Writes both statistics, once any further directions are removed; `y_lost` is Y's part in
  /// those.
  void compare(const Products& y, const Matrix<double>& y_lost, const Lost& x, double* out) const;

  const Pairings& pairings_;
  double to_correlation_;
  std::array<double, 2> observed_{};
  Matrix<double> removed_;  // Orthonormal columns, on X's rows.
  Matrix<double> moving_;   // For shifts: the same directions, on all rows.
  Matrix<double> x_;        // Whitened residuals, on X's rows.
  Matrix<double> y_;        // Residuals, on all rows.
  Matrix<double> y_penalty_;
  Matrix<double> y_unmoved_;  // Those on X's rows.
  Products unmoved_;
};

}  // namespace cancor
