// Scale, rounding noise and rank: what is decided about columns is decided here.
#pragma once

#include "data/reader.hpp"

namespace cancor {

/// The scalars of a problem.
template <class T>
struct Facts {
  T mass;          ///< The sum of the weights that went into the squares.
  T divisor;       ///< Turns a sum of squares into a variance.
  T n_samples;     ///< As reported.
  T test_samples;  ///< As reported.
  T dimension;     ///< Of the space that the centred columns lie in.
  T error_growth;  ///< Extra rounding error of very long sums, as a factor.
  std::array<T, 2> reg;
  T rows_dropped;
};

Facts<double> facts_of(const Rows& rows);

/// Stages work on columns of unit length, Z = centred values * gain.
template <class T>
struct Columns {
  Matrix<T> state;
  T* gain;   ///< 0 for a constant column.
  T* std;    ///< In the data's units; 0 for a constant column.
  T* noise;  ///< The length of a column's rounding error, relative to its own, at most.

  Index size() const { return state.cols; }
  Index varying() const
    requires(!in_lanes<T>)
  {
    return std::count_if(gain, gain + size(), [](double value) { return value > 0; });
  }
  /// By how much the shift's distance from the mean has magnified rounding errors.
  T cancellation(Index j) const { return state(State::square, j) * gain[j] * gain[j]; }
};

using BothColumns = std::array<Columns<double>, 2>;

template <class T>
Columns<T> describe(Arena& arena, const Matrix<T>& state, const Facts<T>& facts);

inline Reader standardised(const Reader& reader, const Columns<double>& columns) {
  return reader.standardised(columns.state, columns.gain);
}

/// Turns sums of products of loaded values into correlations, in place.
template <class T>
void standardise(const Matrix<T>& products, const Columns<T>& rows, const Columns<T>& cols, T mass);

/// A singular value of Z that float64 arithmetic, ours or the user's, leaves in place of 0.
inline constexpr double arithmetic_noise = 0x1p-41;

/// Whether the unit direction v, with |Z v| = length, cannot be told from rounding.
bool is_noise(const Columns<double>& columns, const double* direction, double length);

/// Whether no direction at all is noise, given the diagonal of the inverse of Z'Z, which can be
/// trusted while its sum is under `largest_trace`.
template <class T>
MaskOf<T> clear_of_noise(const Columns<T>& columns, const T* inverse_diagonal,
                         double largest_trace);

/// Whether each row of `directions`, a unit or zero vector, is noise. Measures |Z v| on the rows
/// themselves, since covariances cannot tell a condition number of 1e8 from a duplicate column.
bool are_noise(const Reader& reader, const Columns<double>& columns,
               const Matrix<double>& directions);

}  // namespace cancor
