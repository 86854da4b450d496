// Whitened sides -> a record. Degeneracy, scaling and sign are decided here, for every route.
#pragma once

#include "cancor/layout.hpp"
#include "stages/whiten.hpp"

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

/// Writes the record, given the product K of X's whitened scores with Y's. Returns the problems
/// that need a more careful route; their records are not to be used.
template <class T>
MaskOf<T> conclude(Arena& arena, const std::array<Side<T>, 2>& sides, const Matrix<T>& k,
                   const Facts<T>& facts, const Layout& layout, T* record);

}  // namespace cancor
