// The ladder's second rung: sums of products in a basis where the columns are nearly orthogonal.
#pragma once

#include <optional>

#include "whitening/whitened_view.hpp"

namespace cancor {

/// What a side will be whitened for.
struct AccuracyNeed {
  double reg = 0;
  bool scaled = true;
  double tolerance = default_tolerance;
  /// Whether the bound must hold before the pairs are known, as they will not be checked.
  bool for_any_pair = false;
};

/// One side's sums over so many scattered rows; no answer if they are not sound.
std::optional<Covariances<double>> measure_part(Arena& arena, const Reader& reader, Index count);

/// A basis, for the values that the side's reader loads, in which its products would be nearly
/// diagonal. Products that resolve little still give one: each pass gains seven digits of kappa.
const Basis* preconditioner(Arena& arena, const SideGram<double>& gram);

/// That basis if sums like these, in whatever basis, would probably fall short of the demand.
const Basis* basis_if_needed(Arena& arena, const SideGram<double>& gram,
                             const AccuracyNeed& demand);

/// The same from a few scattered rows, which spares a long table its first pass. Null for a table
/// too short to repay the look.
const Basis* foresee_basis(Arena& arena, const Reader& reader, Index all_cols,
                           const AccuracyNeed& demand);

/// Whether a few more rows than there are columns already leave those that vary independent.
bool part_shows_full_rank(const Reader& reader, const Columns<double>& columns);

/// An F with F'F the products of a stream of one run, given those as summed plainly. No answer if
/// a second pass does not resolve them either.
std::optional<Matrix<double>> preconditioned_factor(Arena& arena, const RowStream& stream,
                                                    const Matrix<double>& products);

}  // namespace cancor
