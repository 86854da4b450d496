// Long sums on many threads, with the same bits as on one.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// The rows that a pass handles at once.
inline constexpr Index block_rows = 128;

/// The variance of the relative rounding error of a running sum, in units of eps^2. That of the
/// terms averages out, and each addition brings its own: 0.013 as measured, on average.
constexpr double summing_variance(double terms) { return 0.013 * (terms - 1); }
constexpr double summing_variance(double terms, double term_variance) {
  return term_variance / terms + summing_variance(terms);
}

/// The same for rows that are summed in blocks, and those in several running sums.
struct SummingError {
  SummingError(Index rows, Index height, Index sums) {
    const double terms = work_of(std::min(rows, height));
    double blocks = 1;
    even = summing_variance(terms);
    if (rows > height) {
      blocks = std::max(work_of(rows) / work_of(height, sums), 1.0);
      even = summing_variance(work_of(sums), summing_variance(blocks, even));
    }
    dominated = 3 * summing_variance(terms + blocks + work_of(sums));
    repeated = dominated + 0.0036 * terms * terms;
  }

  /// For blocks that are summed in float32 and then added in float64, still in units of its eps.
  static SummingError of_floats(Index rows, Index height) {
    SummingError error(std::min(rows, height), height, 1);
    error.even = (error.even + 0.25) / work_of(ceil_div(rows, height));
    for (double* variance : {&error.even, &error.dominated, &error.repeated}) *variance *= 0x1p58;
    return error;
  }

  double even;  ///< Where all rows count about alike.
  double
      dominated;    ///< Where a few make up the sum, so that it may be of full size from the start.
  double repeated;  ///< Where the terms take few values, each of which always rounds the same way.
};

using RowsTask = FunctionRef<void(Index first_row, Index count, const Matrix<double>& sums)>;

/// Adds to `sums` whatever `task` adds for each block of rows, in an order fixed by the shape.
/// Returns the number of running sums that the blocks were dealt to.
Index sum_over_rows(const Matrix<double>& sums, Index rows, double work, RowsTask task,
                    Index height = block_rows);

}  // namespace cancor
