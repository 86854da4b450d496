// Folds of rows, and the held-out score over them.
#pragma once

#include <optional>
#include <vector>

#include "cancor/resampling.hpp"
#include "data/groups.hpp"
#include "scoring/paired_sums.hpp"

namespace cancor {

/// The sample less the rows that are dropped or weightless. Throws at any bad value, so that a
/// procedure fails before it starts.
Sample usable_sample(Arena& arena, const Data& data, const Options& options, const char* caller);

/// The units that are resampled: groups of rows, or else single rows.
struct Units {
  Units(Arena& arena, const Sample& sample, const Labels& labels, const char* name);

  Index count = 0;
  Index* of_row;  ///< For each row of the sample's selection.
};

/// The positions below `count` that are not among the sorted `positions`.
Selection all_but(Arena& arena, const Selection& positions, Index count);

class Folds {
 public:
  Folds(Arena& arena, const Sample& sample, const Resampling& plan);

  Index count() const { return count_; }
  Sample train(Arena& arena, Index fold) const;
  Sample test(Arena& arena, Index fold) const;
  /// The positions in the sample of the rows that a fold does not train on, in order. No answer
  /// if it trains on a row twice, leaves out none, or leaves out far more than it keeps.
  std::optional<Selection> left_out(Arena& arena, Index fold) const;
  /// Runs task(fold, arena) for each fold, naming the fold in any error.
  void for_each(double work_each, FunctionRef<void(Index, Arena&)> task) const;

 private:
  void check_splits(Arena& arena);
  void deal_rows(Arena& arena, const Resampling& plan);
  Sample at_positions(Arena& arena, const Selection& positions) const;
  Sample usable_among(Arena& arena, std::span<const Index> rows) const;

  Sample sample_;
  std::span<const Split> splits_;
  Index count_;
  std::optional<Groups> dealt_;  // Each fold's test rows, unless splits were given.
  bool* usable_ = nullptr;       // By row of the tables, for given splits.
};

/// The plan that tunes penalties within part of another plan's rows.
Resampling inner_plan(Arena& arena, const Sample& sample, const Resampling& outer);

/// Held-out correlations of several pairs of scores, fold by fold.
class HeldOut {
 public:
  HeldOut(Index folds, Index pairs) : pairs_(pairs), sizes_(folds), values_(folds * pairs) {}

  void record(Index fold, Index rows, const PairedSums& sums);
  bool pooled() const;
  double in_fold(Index fold, Index pair) const;
  double overall(Index pair) const;

 private:
  static constexpr Index fewest_rows = 5;
  struct Value {
    double correlation;
    std::array<double, 3> products;
  };
  Index pairs_;
  std::vector<Index> sizes_;
  std::vector<Value> values_;
};

}  // namespace cancor
