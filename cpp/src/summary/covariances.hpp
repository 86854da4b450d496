// Rows -> sums of products, in one pass.
#pragma once

#include "linalg/basis.hpp"
#include "summary/columns.hpp"

namespace cancor {

/// Sums of products of the loaded values; `correlate` turns them into correlations.
template <class T>
struct Covariances {
  std::array<Matrix<T>, 2> states;
  std::array<Matrix<T>, 2> within;  ///< The Packs on and below the diagonal.
  Matrix<T> between;                ///< Y by X.
  SampleSize<T> sample_size;
  /// Where a side has one, its products, drift and squares are those of its columns in that basis.
  Bases bases{};
};

/// `SampleSize::error_growth` for sums with some `summing_variance`: 5.3 standard deviations of
/// their error and that of the factorisation, over the 4 eps that the accuracy limit starts from.
inline double error_growth(double variance) { return 5.3 / 4 * sqrt(0.15 + variance); }

/// The same after adding up sums that each have some growth.
inline double error_growth(double terms, double term_growth) {
  return error_growth(summing_variance(terms, std::pow(term_growth * 4 / 5.3, 2)));
}

/// Measures X, and Y unless it is null. A pass that is not sound is repeated on settled readers,
/// and then without the bases.
Covariances<double> measure(Arena& arena, Reader& x, Reader* y,
                            const SampleSize<double>& sample_size, Bases bases = {});

/// The same with products in float32, which the error growth allows for.
Covariances<double> measure_roughly(Arena& arena, Reader& x, Reader* y,
                                    const SampleSize<double>& sample_size);

/// Whether the last pass of a reader, in some basis, can be used.
inline bool is_sound(const Reader& reader, const Basis* basis) {
  return basis == nullptr ? reader.sound() : reader.in_range();
}

/// Room for the sums of two readers' columns.
Covariances<double> room_for_sums(Arena& arena, const std::array<Reader, 2>& readers);
void copy(const Covariances<double>& from, Covariances<double>& to);
/// out = a + sign b, for sums taken about the same shift. Of the sample size, it sets the mass and
/// the error growth. `out` may be either term.
void combine(Covariances<double>& out, const Covariances<double>& a, double sign,
             const Covariances<double>& b);

/// One side's centred products, in the units of Z. Without a basis they are its correlations.
template <class T>
struct SideGram {
  Columns<T> columns;
  Matrix<T> products;  ///< Whole.
  Matrix<T> summed;    ///< The state of the columns that were summed.
  const Basis* basis;  ///< For the columns of Z, or null.
  SampleSize<T>
      sample_size;  ///< The error growth is infinite if the basis does not suit these rows.

  /// The sum of squares that went into a diagonal entry, which sets the size of rounding errors.
  T summed_square(Index j) const {
    return summed(ColumnStats::square, j) * columns.gain[j] * columns.gain[j];
  }
};

/// Describes a side's columns and turns its `within` into the products, in place.
template <class T>
SideGram<T> correlate_side(Arena& arena, const Covariances<T>& sums, int side);

/// The same, leaving the sums as they are.
inline SideGram<double> correlate_copy(Arena& arena, Covariances<double> sums, int side) {
  sums.within[side] = copied(arena, sums.within[side]);
  return correlate_side(arena, sums, side);
}

/// The same for `between`, once both sides are described.
void correlate_between(const Matrix<double>& between, const std::array<SideGram<double>, 2>& grams);

/// The same for both sides, and for `between`.
template <class T>
std::array<SideGram<T>, 2> correlate(Arena& arena, const Covariances<T>& sums);

}  // namespace cancor
