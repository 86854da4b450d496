// The singular value decomposition of the whitened cross-covariance K.
#pragma once

#include "whitening/accuracy.hpp"

namespace cancor {

enum class Wanted : std::uint8_t { values, vectors, vectors_and_spectrum };

template <class T>
struct Pairs {
  T* values;  ///< Descending; 0 past the rank. `count`, or all for a spectrum.
  std::array<Matrix<T>, 2> vectors;  ///< Columns, for the rows and for the columns of K.
  /// In lanes: the result is not accurate. For one problem it always is, and this says that a
  /// wanted value is zero, so that its vectors may lie in any null space that K has.
  MaskOf<T> doubtful;
};

/// The first `count` pairs of K, whose rank is at most `rank`. `count` is at most its smaller size.
template <class T>
Pairs<T> leading_pairs(Arena& arena, const Matrix<T>& k, Index count, T rank, Wanted wanted,
                       T tolerance = pair_tolerance);

}  // namespace cancor
