// Rows -> sums of products, in one pass.
#pragma once

#include "stages/columns.hpp"

namespace cancor {

/// Sums of products of the loaded values; `correlate` turns them into correlations.
template <class T>
struct Covariances {
  std::array<Matrix<T>, 2> states;
  std::array<Matrix<T>, 2> within;  ///< The Packs on and below the diagonal.
  Matrix<T> between;                ///< Y by X.
  Facts<T> facts;
};

/// Measures X, and Y unless it is null. A pass that is not sound is repeated on settled readers.
Covariances<double> measure(Arena& arena, Reader& x, Reader* y, const Facts<double>& facts);

/// Room for the sums of two readers' columns.
Covariances<double> room_for_sums(Arena& arena, const std::array<Reader, 2>& readers);
void copy(const Covariances<double>& from, Covariances<double>& to);
/// out = a + sign b, for sums taken about the same shift. Of the facts, it sets the mass and the
/// error growth. `out` may be either term.
void combine(Covariances<double>& out, const Covariances<double>& a, double sign,
             const Covariances<double>& b);

/// Describes a side's columns and turns its `within` into the whole correlation matrix.
template <class T>
Columns<T> correlate_side(Arena& arena, const Covariances<T>& sums, int side) {
  const auto columns = describe(arena, sums.states[side], sums.facts);
  mirror_lower(sums.within[side]);
  standardise(sums.within[side], columns, columns, sums.facts.mass);
  return columns;
}

template <class T>
std::array<Columns<T>, 2> correlate(Arena& arena, const Covariances<T>& sums) {
  const std::array columns{correlate_side(arena, sums, 0), correlate_side(arena, sums, 1)};
  standardise(sums.between, columns[1], columns[0], sums.facts.mass);
  return columns;
}

}  // namespace cancor
