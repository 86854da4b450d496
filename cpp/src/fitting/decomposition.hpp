// Both sides' principal axes: the route that finds ranks, and that serves a grid of penalties.
#pragma once

#include <optional>

#include "fitting/problem.hpp"
#include "stages/axes.hpp"
#include "stages/covariances.hpp"

namespace cancor {

/// Both sides' axes, and the product of X's basis with Y's: all that any penalty needs.
struct Decomposition {
  std::array<Axes, 2> axes;
  Matrix<double> overlap;

  /// K for a pair of penalties.
  Matrix<double> penalised(Arena& arena, const std::array<double, 2>& regs) const;
};

/// From correlated sums, if they resolve the axes within `limit`. `problem` may be null.
std::optional<Decomposition> decompose_correlations(Arena& arena, const Covariances<double>& sums,
                                                    const Problem* problem,
                                                    const BothColumns& columns,
                                                    std::array<bool, 2> scaled, double limit);

/// The triangular factor of [Z_x Z_y], each side padded to whole Packs.
Matrix<double> joint_factor(Arena& arena, const Problem& problem, const BothColumns& columns);

Decomposition decompose_factor(Arena& arena, const Matrix<double>& factor,
                               const BothColumns& columns, std::array<bool, 2> scaled);

/// Of a problem of any shape: by eigenvectors if they resolve it within `limit`, else by QR.
Decomposition decompose(Arena& arena, Problem& problem, std::array<bool, 2> scaled, double limit);

}  // namespace cancor
