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

/// The penalised covariance of Z is keep Z'Z + add diag(1 / ratio^2), which is finite for any reg.
template <class T>
struct Penalty {
  T keep;
  T add;
  T unit;      ///< The largest standard deviation; 0 if the penalty is on standardised columns.
  T reported;  ///< Converts singular values to those of the ridge problem as the user posed it.

  T ratio(T std) const { return select(unit > 0.0 && std > 0.0, max(std / unit, 1e-140), 1.0); }
  T on_column(T std) const { return select(std > 0.0, add / (ratio(std) * ratio(std)), 0.0); }
};

template <class T>
Penalty<T> penalty_of(T reg, bool scaled, const T* std, Index cols) {
  T unit = 0.0;
  for (Index j = 0; !scaled && j < cols; ++j) unit = max(unit, std[j]);
  unit = select(reg > 0.0, unit, 0.0);
  const T size = select(unit > 0.0, unit, 1.0);
  const T relative = reg / size / size;
  const T keep = 1.0 / (1.0 + relative);
  return {keep, select(relative > 1e100, 1.0, relative * keep), unit,
          select(relative > 1e100, size / sqrt(select(reg == infinity, 1.0, reg)), sqrt(keep))};
}

/// The penalty of Schäfer and Strimmer (2005). `square_sum` is that of all entries of Z'Z.
double shrinkage(const Reader& reader, const Columns<double>& columns, double square_sum);

}  // namespace cancor
