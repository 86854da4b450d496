// Row t holds the rows t - lag of a table, for each lag in turn.
#pragma once

#include <optional>

#include "data/reader.hpp"
#include "data/view.hpp"
#include "linalg/basis.hpp"

namespace cancor {

/// The rows in the order in which they follow one another. Null stands for their own order.
struct Succession {
  const Index* rows = nullptr;
  const Index* place_of_row = nullptr;
};

class Lagged final : public View {
 public:
  Lagged(const Table& values, std::span<const Index> steps, Succession order)
      : base(values), lags(steps), succession(order) {}

  /// The rows must have all their lags.
  void read(const Selection& rows, Index first_row, Index first_col,
            const Matrix<double>& out) const override;
  double rounding(Index column) const override { return epsilon_of(base, column % base.cols); }

  Table base;
  std::span<const Index> lags;
  Succession succession;
};

/// The sums of products of lagged sides, from those of their base tables, where that is cheaper and
/// as accurate. It gives all the lags of a column one shift.
std::optional<Gram> lagged_gram(Arena& arena, const Reader& first, const Reader* second,
                                const Bases& bases);

}  // namespace cancor
