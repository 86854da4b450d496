// What `Moments` holds. A scatter matrix is fast but squares the condition number, so it takes
// only rows that leave it well-conditioned, in a basis of its choosing. The rest go into a
// triangular factor, by QR.
#pragma once

#include "cancor/moments.hpp"
#include "data/sample.hpp"
#include "streaming/scatter.hpp"

namespace cancor {

class Moments::Summary {
 public:
  Summary(Index p, Index q);
  explicit Summary(const Snapshot& snapshot);

  void require_columns(Index p, Index q) const;
  void add(const Observations& sample, bool drop_missing);
  void add(const Summary& other);
  void solve(const Options& options, const Layout& layout, double* record) const;
  Snapshot snapshot() const;
  /// Only the count and the weights are set.
  Rows rows() const;

  std::array<Index, 2> cols;

 private:
  Index start(int side) const { return Frame{cols, nullptr}.start(side); }
  Index width() const { return Frame{cols, nullptr}.width(); }
  /// Calls visit(column among the p + q, its place in the padded layout).
  template <class Visitor>
  void for_each_column(const Visitor& visit) const {
    for (Index j = 0; j < cols[0] + cols[1]; ++j) {
      visit(j, j < cols[0] ? j : j - cols[0] + start(1));
    }
  }

  void raise_exponents(const double* needed);
  Frame frame() const { return {cols, factors_}; }
  /// The factor with the scatter's rows appended.
  RowSummary all_rows(Arena& arena) const;
  /// Each time that the rows double, all of them get a chance to become the scatter matrix.
  void keep_factor(const RowSummary& factor, double new_rows);
  /// Takes copies. Nothing changes unless all of it does.
  void replace(const RowSummary& factor, const Scatter* scatter);
  void reserve(RowSummary& portion);

  Arena storage_;
  double* exponents_;  // Of the power of two above each column's size; -inf while it is all zero.
  double* factors_;    // 2^-exponent
  double* epsilons_;   // Of the types that each column came in.
  Matrix<double> digits_;
  Scatter scatter_;
  std::array<Basis, 2> basis_room_{};
  RowSummary factor_;
  double rows_ = 0;
  double rows_dropped_ = 0;
  bool whole_weights_ = true;
};

}  // namespace cancor
