// The training and test rows of each fold.
#pragma once

#include <optional>

#include "cancor/resampling.hpp"
#include "data/groups.hpp"
#include "resampling/held_out.hpp"
#include "resampling/units.hpp"

namespace cancor {

/// The fewest rows, or whole groups, on which a fold has a correlation of its own.
inline constexpr Index fewest_held_out = 5;

/// The positions below `count` that are not among the sorted `positions`.
Selection all_but(Arena& arena, const Selection& positions, Index count);

class Folds {
 public:
  Folds(Arena& arena, const Observations& sample, const Resampling& plan);

  Index count() const { return count_; }
  Observations train(Arena& arena, Index fold) const;
  Observations test(Arena& arena, Index fold) const;
  TestRows held_out(Arena& arena, Index fold) const {
    return {arena, test(arena, fold), gap_ > 0, holds_out_few_groups(fold)};
  }
  /// The positions in the sample of the rows that a fold does not train on, in order. No answer
  /// if it trains on a row twice, leaves out none, or leaves out far more than it keeps.
  std::optional<Selection> left_out(Arena& arena, Index fold) const;
  /// Whether a fold tests on too few groups for a correlation, and trains on no row of theirs.
  bool holds_out_few_groups(Index fold) const;
  /// Runs task(fold, arena) for each fold, or for `most` from `first` on, naming the fold in any
  /// error.
  void for_each(double work_each, FunctionRef<void(Index, Arena&)> task, Index first = 0,
                Index most = std::numeric_limits<Index>::max()) const;

 private:
  void check_splits(Arena& arena);
  void deal_rows(Arena& arena, const SamplingUnits& units, const Resampling& plan);
  /// The positions of a dealt fold's test rows and of the gap around them.
  Selection with_gap(Arena& arena, const Selection& test) const;
  Observations at_positions(Arena& arena, const Selection& positions) const;
  Observations usable_among(Arena& arena, std::span<const Index> rows) const;

  Observations sample_;
  std::span<const Split> splits_;
  Index count_;
  Index gap_ = 0;  // Rows on each side of a fold of a series, which it does not train on.
  Labels groups_;
  std::optional<Groups> dealt_;  // Each fold's test rows, unless splits were given.
  bool* usable_ = nullptr;       // By row of the tables, for given splits.
};

/// The plan that tunes penalties within part of another plan's rows.
Resampling inner_plan(Arena& arena, const Observations& sample, const Resampling& outer);

}  // namespace cancor
