// What a glance at a few rows tells about each column.
#pragma once

#include <numbers>

#include "data/load.hpp"

namespace cancor {

/// Position i of `count` that are spread over `rows`, out of step with any period of the data.
inline Index scattered_row(Index i, Index count, Index rows) {
  const std::uint64_t hash = static_cast<std::uint64_t>((i + 1) * (i + 2)) * 0x9e3779b97f4a7c15;
  const double place = work_of(i) + static_cast<double>(static_cast<Index>(hash >> 44)) * 0x1p-20;
  return static_cast<Index>(place * (work_of(rows) / work_of(count)));
}

/// A Pack of columns, in `count` scattered rows and then the rows that follow the first of those.
struct FewRows {
  static constexpr Index count = 8;
  static constexpr Index followers = 2;

  CANCOR_INLINE explicit FewRows(const Pack* rows) : values(rows), bits(rows[0]) {
    Pack sum = 0.0;
    Pack square = 0.0;
    CANCOR_UNROLL
    for (Index i = 1; i < count; ++i) {
      const Pack difference = rows[i] - rows[0];
      sum += difference;
      square += difference * difference;
      bits = merge_bits(bits, rows[i]);
      Mask seen = i < followers ? rows[i] == rows[count + i] : Mask(false);
      CANCOR_UNROLL
      for (Index k = 0; k < i; ++k) seen = seen || rows[i] == rows[k];
      repeat = repeat || seen;
    }
    variance = (square - sum * sum * (1.0 / count)) * (1.0 / count);
    repeat = (repeat || rows[0] == rows[count]) && square > 0.0;
    // Short numbers less their exact mean are summed exactly. Longer ones would all end in the same
    // three bits, and so round the same way in every row: they get a mean that is a little off.
    centre = rows[0] + sum * select(use_bits_beyond(16), 0.125 + std::numbers::pi / 4096, 0.125);
  }

  /// Whether some value has more than so many significant bits.
  CANCOR_INLINE Mask use_bits_beyond(int most) const {
    const Pack tail = std::bit_cast<double>((std::uint64_t{1} << (53 - most)) - 1);
    return merge_bits(common_bits(bits, tail), 1.0) > 1.0;
  }

  const Pack* values;
  Pack bits;
  Pack centre;  ///< Near their mean, and exactly their value if they have only one.
  Pack variance;
  Mask repeat = false;  ///< Whether two are equal, but not all.
};

/// The coarsest rounding that columns can have, given the values of a few rows.
CANCOR_INLINE Pack coarsest_rounding(const FewRows& few, Pack type_epsilon) {
  const Mask single = !few.use_bits_beyond(24) && type_epsilon >= epsilon;
  Mask half = single && !few.use_bits_beyond(11);
  if (any(half)) {
    Mask fractions = false;
    for (Index i = 0; i < FewRows::count; ++i) {
      const Pack size = abs(few.values[i]);
      fractions = fractions || !((size + 0x1p50) - 0x1p50 == size);  // That rounds to quarters.
    }
    half = half && fractions;
  }
  return max(type_epsilon, select(single, select(half, half_epsilon, single_epsilon), 0.0));
}

}  // namespace cancor
