#include "fitting/one_view.hpp"

#include "whitening/row_space.hpp"

namespace cancor {
namespace {

Whitener whitener_of(Arena& arena, const ViewProducts& examined, double tolerance, bool by_axes) {
  CrossProducts measured{examined.sums, {RankEvidence{examined.reader}}};
  measured.sums.within[0] = copied(arena, measured.sums.within[0]);
  measured.sums.sample_size.reg[0] = examined.reg;
  return {arena, measured, {{examined.scaled}, tolerance, true, by_axes}};
}

}  // namespace

// The gains and the drift go into the small matrices, so that the rows are read as they are.
Matrix<double> scores_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                         const Matrix<double>& weights) {
  const auto map = copied(arena, weights);
  as_array(map).colwise() *= as_vector(columns.gain, map.rows).transpose();
  const auto centre = product(arena, reader.state.middle_rows(ColumnStats::drift, 1), map);
  const auto scores = reader.projected(arena, map);
  for (Index i = 0; i < scores.rows; ++i) add_row(scores, i, -reader.rows.root(i), centre, 0);
  return scores;
}

Matrix<double> loadings_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                           const Matrix<double>& scores) {
  const auto rows = basis_products(arena, reader, scores);
  scale_columns(rows, columns.gain);
  return transposed_copy(arena, rows);
}

ViewProducts view_products(Arena& arena, Reader& reader, const SampleSize<double>& sample_size,
                           const Ridge& ridge) {
  ViewProducts out{&reader, {}, {}, {}, ridge.value, is_scaled(ridge)};
  out.sums.sample_size = sample_size;
  if (is_wide(reader)) {
    out.columns = surveyed_columns(arena, reader, sample_size);
    out.products = row_products(arena, reader, out.columns, out.scaled);
    if (ridge.shrinkage) out.reg = shrinkage(reader, out.columns, sum_of_squares(out.products));
    return out;
  }
  const AccuracyNeed demand{out.reg, out.scaled, default_tolerance, true};
  const Basis* basis =
      ridge.shrinkage ? nullptr : foresee_basis(arena, reader, reader.table.cols, demand);
  out.sums = measure(arena, reader, nullptr, sample_size, {basis, nullptr});
  if (ridge.shrinkage) out.reg = shrinkage(reader, out.sums, 0);
  return out;
}

PrincipalScores principal_scores(Arena& arena, const ViewProducts& examined, double tolerance,
                                 double pca) {
  const Reader& reader = *examined.reader;
  if (is_wide(reader)) {
    const double most = min(examined.sums.sample_size.dimension, pca >= 1 ? pca : infinity);
    const PrincipalAxes axes =
        leading(axes_of_rows(arena, examined.products, reader, examined.columns, most,
                             examined.scaled, tolerance),
                pca);
    return {axes, transposed_copy(arena, axes.map)};
  }
  const PrincipalAxes axes =
      leading(whitener_of(arena, examined, tolerance, true).decompose().axes[0], pca);
  const auto map = transposed_copy(arena, to_basis(arena, axes));
  return {axes, standardised(reader, axes.columns).projected(arena, map)};
}

WhitenedScores factorise(Arena& arena, const ViewProducts& examined, bool by_axes,
                         double tolerance) {
  const Reader& reader = *examined.reader;
  if (is_wide(reader) && !by_axes) {
    const auto side =
        whiten_rows(arena, examined.products, reader, examined.columns,
                    examined.sums.sample_size.dimension, examined.reg, examined.scaled);
    if (side) return {*side, transposed_copy(arena, side->to_loadings)};
  }
  if (is_wide(reader) || by_axes) {
    const auto [axes, scores] = principal_scores(arena, examined, tolerance);
    scale_columns(scores, shrink_factors(arena, axes, examined.reg));
    WhitenedView<double> side = whiten(arena, axes, examined.reg).side;
    side.error.allowed = tolerance;
    return {side, scores};
  }
  const WhitenedView<double> side = whitener_of(arena, examined, tolerance, false).next()->sides[0];
  const Reader unit = standardised(reader, side.columns);
  const auto map = transposed_copy(arena, side.to_weights);
  return {side, unit.projected(arena, map, side.triangular ? Part::upper : Part::full)};
}

}  // namespace cancor
