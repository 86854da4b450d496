// A problem's columns in memory, centred and of length 1: all that a linear model needs of it.
#pragma once

#include <vector>

#include "fitting/centred_data.hpp"

namespace cancor {

/// One set of columns, and what the options say of it.
struct ColumnSet {
  /// A row for each column. Long ones are given in a basis of their joint span, which is shorter.
  Matrix<double> z;
  Index first;  ///< Its place among the columns of both sides.
  const double* std;
  const double* noise;
  Ridge ridge;  ///< With any shrinkage estimated.
  Features features;

  Index varying() const { return (as_vector(std, z.rows) > 0).count(); }
};

class UnitColumns {
 public:
  UnitColumns(Arena& arena, CentredData& problem, const Options& options);

  /// Takes other options for the same columns.
  void choose(const Options& options);
  /// Scales the weights (k, all columns), in place, to scores of variance 1 and the usual signs,
  /// and writes all that follows from them. `values` are the penalised correlations.
  void write_record(const Matrix<double>& weights, const double* values, const double* ranks,
                    const Layout& layout, double* record) const;

  const CentredData& problem;
  Matrix<double> all;
  std::vector<ColumnSet> sets;
  bool for_scores_only = false;  ///< Whether records may lack loadings, and so the usual signs.

 private:
  bool factorise_sums(Arena& arena, CentredData& source);

  BothColumns columns_;
};

/// The share of M = (R + reg I) / (1 + reg) that is R.
inline double share_of_correlations(const ColumnSet& set) { return 1 / (1 + set.ridge.value); }

}  // namespace cancor
