// What follows from a record without the data: cross-loadings, and regressions on the scores.
#pragma once

#include "scoring/row_map.hpp"

namespace cancor {

/// Writes the (cols, k) correlations of a side's columns with the other side's scores.
void write_cross_loadings(const double* record, const Layout& layout, int side,
                          const Matrix<double>& out);

/// Writes the share (k) of the variance of a side's standardised columns that each score of the
/// side `scored` adds to the earlier ones.
void write_shares(const double* record, const Layout& layout, int side, int scored, double* out);

/// The regression of the columns of `target` on the scores of `side` and the confounds. For the
/// other side it starts from rows and keeps the penalty; else it is least squares, from scores.
class Regression {
 public:
  Regression(const Layout& layout, int side, int target);

  /// The room for what `solve` writes and `map` reads: whether the weights were merged into the
  /// slopes, the slopes, and the confounds' effects.
  Index size() const;
  void solve(const double* record, double* coefficients) const;
  RowMap map(const double* record, const double* coefficients) const;

 private:
  Index slope_rows(bool merged) const {
    return merged ? layout_.sides[side_].cols : layout_.components;
  }

  const Layout& layout_;
  int side_;
  int target_;
  bool merging_pays_;  // Whether the weights and the slopes are cheaper as one matrix.
};

}  // namespace cancor
