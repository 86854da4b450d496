#include "fitting/side.hpp"

#include "data/side_by_side.hpp"
#include "stages/covariances.hpp"
#include "stages/row_space.hpp"

namespace cancor {
namespace {

Matrix<double> scores_under(Arena& arena, const Examined& examined, const Matrix<double>& map) {
  return standardised(*examined.reader, examined.columns)
      .projected(arena, transposed_copy(arena, map));
}

std::optional<Factorised> by_cholesky(Arena& arena, const Examined& examined,
                                      const Matrix<double>& room) {
  const Reader& reader = *examined.reader;
  if (is_wide(reader)) {
    const auto side = whiten_rows(arena, examined.products, reader, examined.columns,
                                  examined.facts.dimension, examined.reg, examined.scaled);
    if (!side) return std::nullopt;
    return Factorised{*side, transposed_copy(arena, side->to_loadings)};
  }
  const auto [side, nulls, doubtful] =
      whiten(arena, examined.products, examined.columns, examined.reg, examined.scaled,
             accurate_limit / examined.facts.error_growth);
  if (doubtful || (nulls.rows > 0 && !are_noise(reader, examined.columns, nulls))) {
    return std::nullopt;
  }
  if (room.data == nullptr) return Factorised{side, scores_under(arena, examined, side.to_weights)};
  standardised(reader, examined.columns).project_all(transposed_copy(arena, side.to_weights), room);
  return Factorised{side, room};
}

}  // namespace

Examined examine(Arena& arena, Reader& reader, const Facts<double>& facts, const Ridge& ridge) {
  Examined out{&reader, {}, {}, facts, ridge.value, is_scaled(ridge)};
  if (is_wide(reader)) {
    reader.settle();
    out.columns = describe(arena, reader.state, facts);
    out.products = row_products(arena, reader, out.columns, out.scaled);
  } else {
    const auto sums = measure(arena, reader, nullptr, facts);
    out.columns = correlate_side(arena, sums, 0);
    out.products = sums.within[0];
    out.facts = sums.facts;
  }
  if (ridge.shrinkage) out.reg = shrinkage(reader, out.columns, sum_of_squares(out.products));
  return out;
}

Axes axes_over_rows(Arena& arena, const Examined& examined, double limit) {
  const Reader& reader = *examined.reader;
  const Columns<double>& columns = examined.columns;
  if (is_wide(reader)) {
    return axes_of_rows(arena, examined.products, reader, columns, examined.facts.dimension,
                        examined.scaled, limit);
  }
  std::optional<Axes> axes;
  if (limit > 0) axes = axes_of_correlations(arena, examined.products, columns, &reader, limit);
  if (!axes) {
    const Reader unit = standardised(reader, columns);
    const SideBySide alone(unit, nullptr);
    const auto factor = triangular_factor(arena, alone.stream());
    axes = axes_of_factor(arena, factor.block(0, 0, columns.size(), columns.size()), columns);
  }
  axes->basis = scores_under(arena, examined, to_basis(arena, *axes));
  return examined.scaled ? *axes : in_data_units(arena, *axes);
}

Factorised factorise(Arena& arena, const Examined& examined, Solver solver,
                     const Matrix<double>& room) {
  if (solver == Solver::automatic || solver == Solver::geneig) {
    if (const auto quick = by_cholesky(arena, examined, room)) return *quick;
  }
  const Axes axes = axes_over_rows(arena, examined, solver == Solver::eigh ? accurate_limit : 0);
  scale_columns(axes.basis, shrink_factors(arena, axes, examined.reg));
  return {whiten(arena, axes, examined.reg), axes.basis};
}

}  // namespace cancor
