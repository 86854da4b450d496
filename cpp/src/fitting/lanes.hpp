// Several small problems at once, one in each SIMD lane.
#pragma once

#include "cancor/layout.hpp"
#include "whitening/whitener.hpp"

namespace cancor {

/// The widest side that gains from being solved in lanes.
inline constexpr Index widest_in_lanes = 56;

/// Where each lane's record goes; null for a lane without a problem.
using Targets = std::array<double*, lanes>;

struct Shortfall {
  Mask unsolved = true;
  std::array<Mask, 2> sides{};  ///< Where the first rung has not served a side.
};

/// Solves problems on the ladder's first rung. Their sums have no basis, and are left as they are.
Shortfall solve_in_lanes(const std::array<const CrossProducts*, lanes>& problems,
                         const WhiteningGoal& goal, const Layout& layout, const Targets& targets);

/// A problem that is whitened already. Its sides are not wide, and their maps are square.
struct WhitenedProblem {
  std::array<const WhitenedView<double>*, 2> sides;
  Matrix<double> k;  ///< It may be unpadded.
  const SampleSize<double>* sample_size;
};

/// Writes the pairs of up to `lanes` problems. Returns the lanes that need solving alone.
Mask write_pairs_in_lanes(std::span<const WhitenedProblem> problems, const Layout& layout,
                          const Targets& targets);

}  // namespace cancor
