// With Z'Z off by E, a pair with weights a moves by about a' E a. The entries of E are independent,
// so that is eps |a|^2 for given weights. Where correlations tie, the pairs turn to whatever makes
// it largest: eps sqrt(trace largest), for the trace and largest eigenvalue of (Z'Z)^-1.
#include "whitening/accuracy.hpp"

#include "linalg/random.hpp"

namespace cancor {
namespace {

/// Below this size the trace is nearly as sharp as an estimate, and far cheaper.
constexpr Index smallest_estimated = 16;

/// The largest eigenvalue of m' m, from below and usually within a fifth: power iteration.
double largest_eigenvalue(const Matrix<double>& m) {
  const Scratch scratch;
  const auto vectors = random_matrix(scratch, m.cols, 4);
  const auto images = matrix(scratch, m.rows, vectors.cols);
  const auto squares = matrix(scratch, 2, vectors.cols);
  for (int step = 0; step < 4; ++step) {
    multiply(images, m, vectors);
    multiply(vectors, transposed(m), images);
  }
  column_dots(images, images, squares.row(0));
  column_dots(vectors, vectors, squares.row(1));
  double largest = 0;
  for (Index j = 0; j < vectors.cols; ++j) largest = max(largest, squares(1, j) / squares(0, j));
  return largest;
}

/// A lower bound on the largest eigenvalue of m' m.
template <class T>
T squared_norm(const Matrix<T>& m) {
  if constexpr (!in_lanes<T>) {
    if (m.cols >= smallest_estimated) return largest_eigenvalue(m);
  }
  T largest = 0.0;
  for (Index i = 0; i < m.rows; ++i) largest = max(largest, dot(m.row(i), m.row(i), m.cols));
  return largest;
}

/// The share of the trace of map' map that ties can bring to bear, with a margin for the estimate.
double tied_share(double trace, double largest) { return sqrt(min(1.0, 2 * largest / trace)); }

/// Whether `tied_share` can bring an error under 1.
bool is_worth_estimating(const Matrix<double>& map, double error) {
  return map.cols >= smallest_estimated && error < sqrt(work_of(map.cols));
}

}  // namespace

template <class T>
ErrorBound<T> bound_error(const SideGram<T>& gram, const Matrix<T>& map,
                          const Matrix<T>& to_weights, const Matrix<T>& factor, double tolerance) {
  const Scratch scratch;
  const Index size = map.cols;
  T* squares = zero_vector<T>(scratch, size);
  column_dots(map, map, squares);
  T trace = 0.0;
  T summed = 0.0;
  for (Index j = 0; j < size; ++j) {
    trace += squares[j];
    summed += squares[j] * gram.summed_square(j);
  }
  const T worst = product_rounding * gram.sample_size.error_growth * summed;
  ErrorBound<T> error{worst, worst / max(trace, 1e-300), worst / work_of(size), tolerance};
  T largest = 0.0;  // Of to_weights' to_weights.
  if constexpr (!in_lanes<T>) {
    if (gram.basis != nullptr) {
      // Column j of U is also off by eps times the length of its coefficients.
      const Matrix<double>& coefficients = gram.basis->from_columns;
      double* lengths = zero_vector(scratch, size);
      column_dots(coefficients, coefficients, lengths);
      error.any_pair += 2 * epsilon * sqrt(dot(squares, lengths, size));
      error.per_weight = 0;
      error.typical = error.any_pair;
    } else if (!error.holds() && is_worth_estimating(map, worst)) {
      largest = largest_eigenvalue(map);
      error.any_pair *= tied_share(trace, largest);
    }
  }
  if (any(!error.holds() && error.resolves()) && factor.rows > 0) {
    if (!any(largest > 0.0)) largest = squared_norm(to_weights);
    error.allowed += kappa_allowance * sqrt(largest * squared_norm(factor));
  }
  return error;
}

ErrorBound<double> bound_error(double largest, const Matrix<double>& map, double tolerance) {
  const double trace = sum_of_squares(map);
  const double rounding = product_rounding * largest;
  ErrorBound<double> error{rounding * trace, rounding, rounding * trace, tolerance};
  if (!error.holds() && is_worth_estimating(map, error.any_pair / tolerance)) {
    error.any_pair *= tied_share(trace, largest_eigenvalue(map));
  }
  return error;
}

template ErrorBound<double> bound_error(const SideGram<double>&, const Matrix<double>&,
                                        const Matrix<double>&, const Matrix<double>&, double);
template ErrorBound<Lanes> bound_error(const SideGram<Lanes>&, const Matrix<Lanes>&,
                                       const Matrix<Lanes>&, const Matrix<Lanes>&, double);

}  // namespace cancor
