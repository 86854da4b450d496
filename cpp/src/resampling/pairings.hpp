// The pairings of rows that a design allows when single rows cannot be exchanged.
#pragma once

#include <vector>

#include "cancor/resampling.hpp"
#include "data/groups.hpp"

namespace cancor {

/// Shuffles of whole groups, the user's own permutations, or shifts of a series. All rows are
/// positions in the sample.
class Pairings {
 public:
  static bool needed(const Resampling& plan) {
    return plan.whole_groups.count > 0 || !plan.permutations.empty() || plan.memory > 0;
  }
  Pairings(Arena& arena, const Observations& sample, const Resampling& plan);

  /// The pairings besides the observed one.
  Index count() const { return count_; }
  bool are_shifts() const {
    return plan_.memory > 0 && plan_.whole_groups.count == 0 && plan_.permutations.empty();
  }
  /// The rows of X that take part.
  Selection x_rows() const { return {std::ssize(x_rows_), x_rows_.data()}; }
  /// Where each run of those ends; a run has a mean of its own.
  std::span<const Index> run_ends() const { return run_ends_; }
  /// The rows of Y that they meet. Pairing 0 is the observed one.
  const Index* y_rows(Arena& arena, Index pairing) const;

 private:
  void sort_groups(Arena& arena, const Observations& sample);
  void check_permutations(const Observations& sample);
  void choose_stretches(Arena& arena, const Observations& sample);
  void shuffle_groups(Index pairing, Index* out) const;
  void shift(Index pairing, Index* out) const;

  const Resampling& plan_;
  Index count_;
  std::vector<Selection> parts_;  // The groups by block and size, or the series.
  std::vector<Index> kind_ends_;  // Where each run of groups that may be exchanged ends.
  std::vector<Index> x_rows_;
  std::vector<Index> run_ends_;
};

}  // namespace cancor
