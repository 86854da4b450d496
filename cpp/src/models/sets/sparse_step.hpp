// One set's step of a sparse fit: the w that maximises t' Z w, given w' M w <= 1 and |w|_1 <=
// bound.
#pragma once

#include "models/sets/unit_columns.hpp"

namespace cancor {

/// Some columns, in order, each with a number.
struct Entries {
  std::vector<Index> columns;
  std::vector<double> values;

  Index size() const { return std::ssize(columns); }
  auto vector() { return as_vector(values.data(), size()); }
  auto vector() const { return as_vector(values.data(), size()); }
  void add(Index column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
  /// Keeps the entries at the positions for which `wanted` holds.
  template <class Predicate>
  void keep_if(const Predicate& wanted) {
    Index count = 0;
    for (Index i = 0; i < size(); ++i) {
      const bool keeps = wanted(i);
      columns[count] = columns[i];
      values[count] = values[i];
      count += keeps ? 1 : 0;
    }
    columns.resize(count);
    values.resize(count);
  }
};

/// Finds the columns whose product with a vector is large, reading few of the others. A column is
/// no longer than 1, so its product moves no further than the vector has since it was read.
class Screen {
 public:
  explicit Screen(const Matrix<double>& z)
      : z_(z), last_(RowVector::Zero(z.cols)), ceilings_(z.rows, infinity) {}
  Entries above(const RowVector& vector, double floor);

 private:
  Matrix<double> z_;
  RowVector last_;
  double travelled_ = 0;
  std::vector<double> ceilings_;  // A product's size when it was read, less the distance by then.
};

class SparseStep {
 public:
  /// `share` is the part of M that is R.
  SparseStep(const ColumnSet& set, double share);

  /// Updates the weights and their scores. Says whether it found the optimum.
  bool take(const RowVector& target);
  /// Keeps the columns that a count has chosen from now on, with no bound on their weights.
  void fix_columns();

  Entries weights;
  RowVector scores;

 private:
  /// The optimum among some columns with given signs, and its Lagrange multipliers.
  struct Restricted {
    RowVector weights;
    double quadratic;
    double absolute;
  };

  void threshold(const RowVector& target);
  bool search_bound(const RowVector& target);
  bool solve_by_active_set(const RowVector& target);
  Restricted solve_restricted(const Entries& signs, const RowVector& gradient);
  /// Rows times the inverse of M among some columns.
  Matrix<double> times_inverse(Arena& arena, const std::vector<Index>& columns,
                               const Matrix<double>& rows);
  RowVector combine(const Entries& entries) const;
  /// The factor that takes weights to the edge of what is allowed.
  double feasible_factor(const Entries& entries) const;

  Matrix<double> z_;
  double share_;
  double ridge_;
  Index varying_;
  Index keep_;
  double bound_;
  double level_ = 0;  // The last threshold.
  bool fixed_columns_ = false;
  Screen screen_;
  std::vector<Index> factorised_;
  std::optional<Arena> factor_room_;
  Matrix<double> active_;
  Matrix<double> inverse_root_;
};

}  // namespace cancor
