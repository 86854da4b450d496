// Correlations of 1 that the lack of rows forces, whatever the data.
#pragma once

#include "whitening/whitened_view.hpp"

namespace cancor {

/// Whether ranks and penalties leave correlations that say something about the data.
template <class T>
MaskOf<T> solvable(const std::array<T, 2>& ranks, const std::array<T, 2>& regs, T dimension) {
  const auto forced = (regs[0] == 0.0 && regs[1] == 0.0 && ranks[0] + ranks[1] > dimension) ||
                      (regs[0] == 0.0 && ranks[0] >= dimension) ||
                      (regs[1] == 0.0 && ranks[1] >= dimension);
  return ranks[0] > 0.0 && ranks[1] > 0.0 && !forced;
}

/// Throws the error that says why they do not.
void require_solvable(const std::array<double, 2>& ranks, const std::array<double, 2>& regs,
                      double dimension);

/// No correlation under this is ever taken for 1.
inline constexpr double nearly_one = 1 - 1e-6;

/// The least correlation that cannot be told from 1, for the errors and the noise of these sides.
template <class T>
T least_one(const std::array<WhitenedView<T>, 2>& sides) {
  T slack = 64 * epsilon;
  // Removing means leaves the rounding of the values as they were before, which may be larger.
  for (const WhitenedView<T>& side : sides)
    slack += min(side.error.any_pair, side.error.allowed) + 1e3 * side.noise_share;
  return max(1.0 - slack, nearly_one);
}

/// For a problem with a correlation of 1 and an unpenalised side: throws if the rows are fewer than
/// they seem, because they repeat or because means have been removed within groups.
void require_enough_rows(const std::array<WhitenedView<double>, 2>& sides, const Matrix<double>& k,
                         const SampleSize<double>& sample_size);

}  // namespace cancor
