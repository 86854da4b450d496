// Many problems: over threads, and where they are small, over SIMD lanes too.
#pragma once

#include <string>

#include "fitting/lanes.hpp"
#include "fitting/routes.hpp"

namespace cancor {

/// A problem as a batch hands it over: rows to be read, or sums that are already known.
struct Opened {
  CentredData* problem = nullptr;
  const CrossProducts* measured = nullptr;
};

inline Opened open_sample(Arena& arena, const Observations& sample, const Options& options) {
  return {arena.made([&] { return open_problem(arena, sample, options.drop_missing); })};
}

struct Batch {
  Index count;
  double rows;  ///< Of a typical problem; 0 where sums are given.
  const Options& options;
  const Layout& layout;
  double* records;
  FunctionRef<Opened(Arena&, Index)> open;
  FunctionRef<std::string(Index)> label;  ///< What to put before the error of a problem.

  void solve_all() const;
  /// Some problems, opened in their order on the calling thread.
  void solve_in_turn(Index first, Index size) const;
  void solve_one(Index problem) const;
  /// Gives `solver` room for a whole record, and deals with its errors as the options say.
  void guarded(Index problem, FunctionRef<void(Arena&, double*)> solver) const;
  void solve_into(Arena& arena, Index problem, double* record) const;

 private:
  void solve_group(Index first, Index size) const;
  /// Takes problems of a group up the ladder, each alone, and finds their pairs together.
  void climb_together(Index first, const std::array<const CrossProducts*, lanes>& problems,
                      const Shortfall& shortfall) const;
};

}  // namespace cancor
