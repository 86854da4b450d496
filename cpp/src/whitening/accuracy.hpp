// The accuracy that is promised, and the error that a sum of products leaves. Every limit on
// conditioning comes from here.
#pragma once

#include "cancor/options.hpp"
#include "summary/covariances.hpp"

namespace cancor {

/// A correlation may err by a tolerance plus `kappa_allowance` times the condition number.
inline constexpr double named_solver_tolerance = 1e-6;
inline constexpr double tuning_tolerance = 1e-9;  ///< For the scores that rank a grid.
inline constexpr double kappa_allowance = 100 * epsilon;
/// The scores' covariance may err by so many times as much.
inline constexpr double scores_allowance = 100;

/// What products in float64 are held to. Any looser, and they could not tell a correlation from 1.
inline double tolerance_of(const Options& options) {
  return options.solver == Solver::automatic ? min(options.tolerance, named_solver_tolerance)
                                             : named_solver_tolerance;
}
/// Whether more than the default is asked for, which no short cut provides.
inline bool is_strict(const Options& options) { return options.tolerance < default_tolerance; }

/// The part of the tolerance that finding the pairs may use, once the sides are whitened.
inline constexpr double pair_tolerance = default_tolerance / 4;

/// Rounding a product of unit columns, and factorising it, moves the correlation of a pair with
/// weights a and b by at most this times (|a|^2 + |b|^2) / 2.
inline constexpr double product_rounding = 4 * epsilon;

/// The errors in correlations that come from one side.
template <class T>
struct ErrorBound {
  T any_pair = 0.0;    ///< Whatever the weights; it also bounds how far pairs are mixed.
  T per_weight = 0.0;  ///< Times the squared weights, for a pair that stands apart from the others.
  T typical = 0.0;     ///< That, for a direction picked at random.
  T allowed = default_tolerance;

  void magnify(T factor) {
    for (T* error : {&any_pair, &per_weight, &typical}) *error *= factor;
  }
  MaskOf<T> holds() const { return any_pair <= allowed; }
  /// Whether the pairs that are found may yet prove accurate, one by one.
  MaskOf<T> may_hold() const { return any_pair <= scores_allowance * allowed; }
  /// Whether every direction is known to be there, however roughly.
  MaskOf<T> resolves() const { return any_pair < 0.1; }
  /// Whether the pairs of a side with so many columns will probably prove accurate.
  MaskOf<T> promises(Index cols) const {
    return holds() || (may_hold() && typical * (1 + 4 / sqrt(work_of(cols))) <= allowed);
  }
};

/// For a side with Z to_weights' = U map', where U are the columns that were summed. `factor` is
/// any F with F'F = Z'Z, or empty; with it, the bound includes the allowance for kappa.
template <class T>
ErrorBound<T> bound_error(const SideGram<T>& gram, const Matrix<T>& map,
                          const Matrix<T>& to_weights, const Matrix<T>& factor, double tolerance);

/// For products with a diagonal of at most `largest`, and a map that whitens them.
ErrorBound<double> bound_error(double largest, const Matrix<double>& map, double tolerance);

/// A bound on the norm of the rounding error of the products of so many unit columns.
inline double product_error(Index cols) { return 2 * product_rounding * sqrt(work_of(cols)); }

/// The same for a side, column by column: the error is under the diagonal matrix of these.
template <class T>
T* product_errors(Arena& arena, const SideGram<T>& gram) {
  const Index size = gram.columns.size();
  T* errors = zero_vector<T>(arena, size);
  const T spread = gram.sample_size.error_growth * product_error(size);
  for (Index j = 0; j < size; ++j) errors[j] = spread * gram.summed_square(j);
  return errors;
}

/// The most columns that are copies of one. Their rounding errors are copies too, so weights that
/// spread over them err by so many times more than their length suggests.
template <class T>
T most_copies(const Matrix<T>& correlations) {
  T most = 1.0;
  for (Index i = 0; i < correlations.rows; ++i) {
    Lanes count = 0.0;
    for_each_entry<T>(
        correlations.cols, [&](auto r) { count += indicator(abs(r) > 1 - 1e-14); },
        correlations.row(i));
    most = max(most, sum_of_columns<T>(count));
  }
  return most;
}

/// The error of an eigenvalue of a symmetric matrix, relative to the largest.
inline double eigenvalue_rounding(Index size) { return (4 + sqrt(work_of(size))) * epsilon; }

}  // namespace cancor
