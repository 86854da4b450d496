#include "stages/axes.hpp"

#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace cancor {
namespace {

/// Keeps the rows of `directions` that are not noise, and the matching columns of `basis`.
Axes without_noise(Arena& arena, const Columns<double>& columns, const Matrix<double>& directions,
                   const double* values, const Matrix<double>& basis) {
  Index* kept = arena.take<Index>(directions.rows);
  Index rank = 0;
  for (Index i = 0; i < directions.rows; ++i) {
    if (!is_noise(columns, directions.row(i), values[i])) kept[rank++] = i;
  }
  const Axes axes{columns, zero_vector(arena, rank), matrix(arena, rank, columns.size()),
                  zeros(arena, rank, columns.size()), matrix(arena, basis.rows, rank)};
  for (Index i = 0; i < rank; ++i) {
    axes.values[i] = values[kept[i]];
    copy(directions.middle_rows(kept[i], 1), axes.to_weights.middle_rows(i, 1));
    add_row(axes.to_loadings, i, axes.values[i], directions, kept[i]);
  }
  for (Index r = 0; r < basis.rows; ++r) {
    for (Index i = 0; i < rank; ++i) axes.basis(r, i) = basis(r, kept[i]);
  }
  return axes;
}

}  // namespace

Axes axes_of_factor(Arena& arena, const Matrix<double>& factor, const Columns<double>& columns) {
  const Svd parts = svd(arena, factor);
  return without_noise(arena, columns, transposed_copy(arena, parts.right), parts.values,
                       parts.left);
}

std::optional<Axes> axes_of_correlations(Arena& arena, const Matrix<double>& correlations,
                                         const Columns<double>& columns, const Reader* reader,
                                         double limit) {
  const Index size = columns.size();
  const auto eigen = symmetric_eigen(arena, copied(arena, correlations), size, size);
  const auto directions = transposed_copy(arena, eigen.vectors);
  double cancellation = 1;
  for (Index j = 0; j < size; ++j) cancellation = max(cancellation, columns.cancellation(j));
  // Without rows to go back to, the limit is that of the eigenvalues' own rounding errors.
  const double smallest = eigen.values[0] * (reader == nullptr ? (16 + work_of(size) / 4) * epsilon
                                                               : cancellation / limit);
  Index resolved = 0;
  for (; resolved < size && eigen.values[resolved] > smallest; ++resolved) {
    eigen.values[resolved] = sqrt(eigen.values[resolved]);
  }
  if (reader != nullptr && resolved < size &&
      !are_noise(*reader, columns, directions.middle_rows(resolved, size - resolved))) {
    return std::nullopt;
  }
  return without_noise(arena, columns, directions.top(resolved), eigen.values, {});
}

Axes in_data_units(Arena& arena, const Axes& axes) {
  const Columns<double>& columns = axes.columns;
  const auto penalty = penalty_of(1.0, false, columns.std, columns.size());
  double* ratio = zero_vector(arena, columns.size());
  double smallest = 1;
  for (Index j = 0; j < columns.size(); ++j) {
    if (columns.std[j] == 0) continue;
    ratio[j] = penalty.ratio(columns.std[j]);
    smallest = min(smallest, ratio[j]);
  }
  const auto factor = copied(arena, axes.to_loadings);
  scale_columns(factor, ratio);
  const Svd parts = smallest > 1e-2 ? svd(arena, factor) : graded_svd(arena, factor);
  const Axes out{columns,
                 parts.values,
                 transposed_copy(arena, parts.right),
                 cross_product(arena, parts.left, axes.to_loadings),
                 axes.basis.rows == 0 ? axes.basis : product(arena, axes.basis, parts.left),
                 false};
  scale_columns(out.to_weights, ratio);
  return out;
}

Matrix<double> to_basis(Arena& arena, const Axes& axes) {
  const auto map = copied(arena, axes.to_weights);
  for (Index i = 0; i < map.rows; ++i) scale_row(map, i, 1 / axes.values[i]);
  return map;
}

double* shrink_factors(Arena& arena, const Axes& axes, double reg) {
  const auto penalty = penalty_of(reg, axes.scaled, axes.columns.std, axes.columns.size());
  double* factors = zero_vector(arena, axes.rank());
  for (Index i = 0; i < axes.rank(); ++i) {
    factors[i] =
        axes.values[i] / sqrt(penalty.keep * axes.values[i] * axes.values[i] + penalty.add);
  }
  return factors;
}

Side<double> whiten(Arena& arena, const Axes& axes, double reg) {
  const double* factors = shrink_factors(arena, axes, reg);
  Side<double> side{.columns = axes.columns,
                    .to_weights = copied(arena, axes.to_weights),
                    .to_loadings = copied(arena, axes.to_loadings),
                    .rank = static_cast<double>(axes.rank()),
                    .reg = reg,
                    .scaled = axes.scaled,
                    .row_space = axes.row_space};
  for (Index i = 0; i < axes.rank(); ++i) {
    scale_row(side.to_weights, i, factors[i] / axes.values[i]);
    scale_row(side.to_loadings, i, factors[i]);
  }
  if (axes.row_space != nullptr && axes.rank() > 0 &&
      axes.values[0] > 300 * axes.values[axes.rank() - 1]) {
    side.refinement = axes.to_weights;
  }
  return side;
}

}  // namespace cancor
