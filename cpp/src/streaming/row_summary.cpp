#include "streaming/row_summary.hpp"

#include "cancor/error.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/row_reduction.hpp"

namespace cancor {

void rescale(const RowSummary& portion, const double* factors, bool is_scatter) {
  if (portion.mass == 0) return;
  scale_columns(portion.mean, factors);
  scale_columns(portion.values, factors);
  for (Index i = 0; is_scatter && i < portion.values.rows; ++i) {
    scale_row(portion.values, i, factors[i]);
  }
}

RowSummary rescaled(Arena& arena, const RowSummary& portion, const double* factors,
                    bool is_scatter) {
  const RowSummary out{portion.mass, copied(arena, portion.mean), copied(arena, portion.values)};
  rescale(out, factors, is_scatter);
  return out;
}

Union::Union(Arena& arena, const RowSummary& a, const RowSummary& b)
    : mean(copied(arena, b.mean)), gap(zeros(arena, 1, b.mean.cols)) {
  if (a.mass == 0) return;
  const RowSummary& heavy = a.mass >= b.mass ? a : b;
  const RowSummary& light = a.mass >= b.mass ? b : a;
  const double share = light.mass / (a.mass + b.mass);
  for (Index j = 0; j < mean.cols; ++j) {
    const double distance =
        (light.mean(0, j) - heavy.mean(0, j)) + (light.mean(1, j) - heavy.mean(1, j));
    const double step = heavy.mean(1, j) + distance * share;
    const double sum = heavy.mean(0, j) + step;
    const double taken = sum - heavy.mean(0, j);  // Knuth's two-sum.
    mean(0, j) = sum;
    mean(1, j) = (heavy.mean(0, j) - (sum - taken)) + (step - taken);
    gap(0, j) = distance * sqrt(heavy.mass * share);
  }
}

double* to_correlations(Arena& arena, const Matrix<double>& scatter) {
  double* lengths = zero_vector(arena, scatter.rows);
  double* gains = zero_vector(arena, scatter.rows);
  for (Index j = 0; j < scatter.rows; ++j) {
    lengths[j] = sqrt(max(scatter(j, j), 0.0));
    gains[j] = inverse_root(scatter(j, j));
  }
  mirror_lower(scatter);
  scale_columns(scatter, gains);
  for (Index j = 0; j < scatter.rows; ++j) {
    scale_row(scatter, j, gains[j]);
    scatter(j, j) = 1;
  }
  return lengths;
}

RowSummary extended(Arena& arena, const RowSummary& factor, const RowSummary& rows) {
  if (rows.mass == 0) return factor;
  const Index width = rows.mean.cols;
  const Union both(arena, factor, rows);
  const auto values = factor.mass > 0 ? copied(arena, factor.values) : zeros(arena, width, width);
  append_rows(values, rows.values, rows.values.rows == width ? Part::upper : Part::full);
  append_rows(values, both.gap);
  return {factor.mass + rows.mass, both.mean, values};
}

// A Cholesky factorisation that finds every pivot is backward stable. Correlations of 1 between
// the sides can leave one at zero, so the diagonal is raised by the least that prevents it.
RowSummary as_rows(Arena& arena, const RowSummary& scatter) {
  if (scatter.mass == 0) return scatter;
  const auto rows = matrix(arena, scatter.mean.cols, scatter.mean.cols);
  const Scratch scratch(arena);
  const auto correlations = copied(scratch, scatter.values);
  const double* lengths = to_correlations(scratch, correlations);
  for (int attempt = 0; attempt < 40; ++attempt) {
    const Scratch trial(arena);
    copy(correlations, rows);
    for (Index j = 0; attempt > 0 && j < rows.rows; ++j) {
      rows(j, j) += std::ldexp(epsilon, attempt - 1);
    }
    if (!has_all_pivots(cholesky(trial, rows, 0).upper)) continue;
    scale_columns(rows, lengths);
    return {scatter.mass, scatter.mean, rows};
  }
  throw Error("these Moments are damaged: their scatter matrix is not positive semidefinite");
}

}  // namespace cancor
