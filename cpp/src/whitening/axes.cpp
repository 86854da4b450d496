#include "whitening/axes.hpp"

#include "linalg/svd.hpp"

namespace cancor {

PrincipalAxes axes_of(Arena& arena, const Factors<double>& factors, const Columns<double>& columns,
                      bool scaled, double tolerance) {
  Index* live = arena.take<Index>(factors.map.rows);
  Selection rows{0, live};
  for (Index i = 0; i < factors.map.rows; ++i) {
    const double* row = factors.to_weights.row(i);
    if (dot(row, row, columns.size()) > 0) live[rows.count++] = i;
  }
  const double* ratio = ratios_of(arena, columns, scaled);
  const auto factor = take_rows(arena, factors.to_loadings, rows);
  const auto restricted = copied(arena, factor);
  project_out(restricted, factors.nulls);
  scale_columns(restricted, ratio);
  const Svd parts = svd(arena, restricted, tolerance);
  scale_columns(parts.right, ratio);
  return {columns,
          parts.values,
          parts.right,
          product(arena, parts.left, factor),
          product(arena, parts.left, take_rows(arena, factors.map, rows)),
          scaled,
          factors.noise_share};
}

bool has_decimal_sum(const PrincipalAxes& axes) {
  if (axes.wide) return false;
  const Scratch scratch;
  const RankEvidence evidence{axes.reader};
  const auto is_noise = [&](bool penalised) {
    return plain_sum(scratch, axes.to_loadings, axes.columns, std::array{&evidence}, penalised)
        .is_noise;
  };
  return is_noise(false) && !is_noise(true);
}

Matrix<double> to_basis(Arena& arena, const PrincipalAxes& axes) {
  const auto map = copied(arena, axes.to_weights);
  for (Index i = 0; i < map.rows; ++i) scale_row(map, i, 1 / axes.values[i]);
  return map;
}

double* shrink_factors(Arena& arena, const PrincipalAxes& axes, double reg) {
  const auto penalty = penalty_of(reg, axes.scaled, axes.columns.std, axes.columns.size());
  double* factors = zero_vector(arena, axes.rank());
  for (Index i = 0; i < axes.rank(); ++i) {
    factors[i] =
        axes.values[i] / sqrt(penalty.keep * axes.values[i] * axes.values[i] + penalty.add);
  }
  return factors;
}

ViewWhitening<double> whiten(Arena& arena, const PrincipalAxes& axes, double reg) {
  const double* factors = shrink_factors(arena, axes, reg);
  ViewWhitening<double> out{{.columns = axes.columns,
                             .to_weights = copied(arena, axes.to_weights),
                             .to_loadings = copied(arena, axes.to_loadings),
                             .rank = static_cast<double>(axes.rank()),
                             .reg = reg,
                             .scaled = axes.scaled,
                             .noise_share = axes.noise_share,
                             .reader = axes.reader,
                             .wide = axes.wide},
                            copied(arena, axes.map)};
  for (Index i = 0; i < axes.rank(); ++i) {
    scale_row(out.side.to_weights, i, factors[i] / axes.values[i]);
    scale_row(out.side.to_loadings, i, factors[i]);
    scale_row(out.map, i, factors[i]);
  }
  if (axes.wide && axes.rank() > 0) {
    // Weights come from the rows at the cost of eps kappa^2 in their scores.
    const double kappa = axes.values[0] / axes.values[axes.rank() - 1];
    if (product_rounding * kappa * kappa > default_tolerance) out.side.refinement = axes.to_weights;
  }
  return out;
}

Index count_kept(const double* values, Index rank, double pca) {
  if (pca == 0 || pca >= 1) return pca == 0 || pca > work_of(rank) ? rank : static_cast<Index>(pca);
  double wanted = pca * as_vector(values, rank).square().sum();
  Index count = 0;
  for (; count < rank && wanted > 0; ++count) wanted -= values[count] * values[count];
  return count;
}

PrincipalAxes leading(PrincipalAxes axes, double pca) {
  const Index count = count_kept(axes.values, axes.rank(), pca);
  for (Matrix<double>* rows : {&axes.to_weights, &axes.to_loadings, &axes.map}) rows->rows = count;
  return axes;
}

Decomposition Decomposition::leading(const std::array<double, 2>& pca) const {
  const std::array kept{cancor::leading(axes[0], pca[0]), cancor::leading(axes[1], pca[1])};
  return {kept, overlap.block(0, 0, kept[0].rank(), kept[1].rank())};
}

Matrix<double> Decomposition::penalised(Arena& arena, const std::array<double, 2>& regs) const {
  const auto k = copied(arena, overlap);
  const double* x_factors = shrink_factors(arena, axes[0], regs[0]);
  scale_columns(k, shrink_factors(arena, axes[1], regs[1]));
  for (Index i = 0; i < k.rows; ++i) scale_row(k, i, x_factors[i]);
  return k;
}

}  // namespace cancor
