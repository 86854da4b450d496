// The ridge: its units, its limit at infinity, and its estimate from the data.
#pragma once

#include "cancor/options.hpp"
#include "summary/covariances.hpp"

namespace cancor {

inline const Ridge& ridge_of(const Options& options, int side) {
  return side == 0 ? options.x : options.y;
}

/// Whether a penalty is in the units of Z; an absent one may as well be.
inline bool is_scaled(const Ridge& ridge) { return ridge.scale || ridge.value == 0; }

inline std::array<bool, 2> scaled_sides(const Options& options) {
  return {is_scaled(options.x), is_scaled(options.y)};
}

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

/// The padded ratios of the columns: what they are multiplied by for the penalty to be reg I.
inline double* ratios_of(Arena& arena, const Columns<double>& columns, bool scaled) {
  const auto penalty = penalty_of(1.0, scaled, columns.std, columns.size());
  double* ratios = zero_vector(arena, columns.size());
  for (Index j = 0; j < columns.size(); ++j) {
    if (columns.std[j] > 0) ratios[j] = penalty.ratio(columns.std[j]);
  }
  return ratios;
}

/// The gains with which a reader loads Z diag(ratio).
inline double* gains_in_metric(Arena& arena, const Columns<double>& columns, bool scaled) {
  double* gains = ratios_of(arena, columns, scaled);
  for (Index j = 0; j < columns.size(); ++j) gains[j] *= columns.gain[j];
  return gains;
}

/// The penalty of Schäfer and Strimmer (2005). `square_sum` is that of all entries of Z'Z.
double shrinkage(const Reader& reader, const Columns<double>& columns, double square_sum);
/// The same from a side's plain sums, which are left as they are.
double shrinkage(const Reader& reader, const Covariances<double>& sums, int side);

}  // namespace cancor
