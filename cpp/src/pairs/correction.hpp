// Leading pairs from rough products, made exact by a few thin passes over the rows.
#pragma once

#include <optional>

#include "whitening/whitened_view.hpp"

namespace cancor {

/// A problem whose products are known only roughly.
struct RoughProblem {
  std::array<SideGram<double>, 2> grams;
  std::array<ViewWhitening<double>, 2> sides;  ///< By triangles, and of full rank.
  Matrix<double> between;                      ///< Z_y' Z_x
  Matrix<double> k;
};

/// For rows of weights for each side: [s][t] holds the products of the scores of side s with the
/// columns of side t, a row for each score.
using ScoreProducts = std::array<std::array<Matrix<double>, 2>, 2>;
using ExactPass = FunctionRef<ScoreProducts(Arena&, const std::array<Matrix<double>, 2>& weights)>;

struct CorrectedPairs {
  std::array<Matrix<double>, 2> weights;   ///< Rows, of length 1 in the penalised metric.
  std::array<Matrix<double>, 2> loadings;  ///< The same times Z'Z.
  const double* values;  ///< With `spectrum`, followed by the rough values of all other pairs.
};

/// The pairs that a pass usually carries, so that those beyond them lie well below the last one
/// wanted.
inline Index carried_pairs(Index count) { return round_up(count + 3, 4); }

/// The passes that are to be expected, for products that err by so much once they are whitened.
double expected_passes(double error, double tolerance, bool penalised);

/// The first `count` pairs. No answer unless their residuals prove them to the tolerance.
std::optional<CorrectedPairs> corrected_pairs(Arena& arena, const RoughProblem& rough,
                                              ExactPass pass, Index count, bool spectrum,
                                              double tolerance);

}  // namespace cancor
