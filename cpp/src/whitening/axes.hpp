// Whitening by principal axes: one decomposition serves every penalty.
#pragma once

#include "whitening/whitened_view.hpp"

namespace cancor {

/// Z diag(ratio) = U diag(values) V', less the directions that are noise.
struct PrincipalAxes {
  Columns<double> columns;
  double* values = nullptr;
  Matrix<double> to_weights;   ///< Z to_weights' = U diag(values)
  Matrix<double> to_loadings;  ///< U' Z
  Matrix<double> map;          ///< U is the summed columns times map'; for a wide side, map'.
  bool scaled = true;
  double noise_share = 0;  ///< These three are as in `WhitenedView`.
  const Reader* reader = nullptr;
  bool wide = false;

  Index rank() const { return to_weights.rows; }
};

/// Unless `scaled`, the axes are orthogonal in the data's units.
PrincipalAxes axes_of(Arena& arena, const Factors<double>& factors, const Columns<double>& columns,
                      bool scaled, double tolerance);

/// Whether a fit without a penalty would drop the plain sum, which these axes keep.
bool has_decimal_sum(const PrincipalAxes& axes);

/// The map M with Z M' = U.
Matrix<double> to_basis(Arena& arena, const PrincipalAxes& axes);

/// The padded vector d for which U diag(d) holds the whitened scores under a penalty.
double* shrink_factors(Arena& arena, const PrincipalAxes& axes, double reg);

ViewWhitening<double> whiten(Arena& arena, const PrincipalAxes& axes, double reg);

/// How many of `rank` singular values a `Features::pca` keeps.
Index count_kept(const double* values, Index rank, double pca);
PrincipalAxes leading(PrincipalAxes axes, double pca);

/// Both sides' axes, and the product of X's basis with Y's: all that any penalty needs.
struct Decomposition {
  std::array<PrincipalAxes, 2> axes;
  Matrix<double> overlap;

  Decomposition leading(const std::array<double, 2>& pca) const;
  /// K for a pair of penalties.
  Matrix<double> penalised(Arena& arena, const std::array<double, 2>& regs) const;
};

}  // namespace cancor
