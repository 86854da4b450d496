// Ridge CCA of a kernel's features, and what its record says of the columns behind them.
#include "models/ridge/ridge.hpp"
#include "pairs/canonical_pairs.hpp"
#include "scoring/row_map.hpp"
#include "views/columns.hpp"

namespace cancor {
namespace {

/// The covariances of the last `cols` columns of side s with the scores of side t, whose weights
/// are for its first columns.
RowMajorArray with_scores(const Covariances<double>& sums, int s, Index cols, int t,
                          const Matrix<double>& weights) {
  const auto drift = [&](int side) {
    return as_array(sums.states[side]).row(ColumnStats::drift).matrix();
  };
  const auto from = as_array(s == t ? sums.within[s] : sums.between).matrix();
  Eigen::MatrixXd products = s >= t ? Eigen::MatrixXd(from.bottomLeftCorner(cols, weights.rows))
                                    : from.topRightCorner(weights.rows, cols).transpose();
  products -= (sums.sample_size.mass * drift(s).tail(cols).transpose())
                  .lazyProduct(drift(t).head(weights.rows));
  return products.lazyProduct(as_array(weights).matrix()) / sums.sample_size.divisor;
}

/// Room for the covariances of both sides' inputs, in turn, with X's scores and then Y's.
struct InputCovariances {
  InputCovariances(Arena& arena, const Layout& layout)
      : cols{layout.inputs[0].cols, layout.inputs[1].cols},
        width(round_up(layout.components, lanes)),
        all(zeros(arena, cols[0] + cols[1], 2 * width)) {}

  Matrix<double> of(int side) const { return all.middle_rows(side * cols[0], cols[side]); }
  Matrix<double> of(int side, int scores, Index k) const {
    return of(side).block(0, scores * width, cols[side], k);
  }

  std::array<Index, 2> cols;
  Index width;
  Matrix<double> all;
};

/// Sums the kernel's own values K, and applies the map T to the sums alone, which saves a third of
/// the work. A pair with weights a then errs as one with weights T a on K. Says whether that is
/// little. The inputs are summed beside K, which spares making it again.
bool solve_from_kernel_sums(const CentredData& problem, const Options& options,
                            const Layout& layout, double* record, const InputCovariances& inputs) {
  const Index widest = std::max(layout.sides[0].cols, layout.sides[1].cols);
  if (problem.confounds != nullptr || layout.extras.cross_loadings ||
      options.solver != Solver::automatic || options.x.shrinkage || options.y.shrinkage ||
      problem.sides[0].rows.count < 8 * widest) {
    return false;
  }
  const Scratch scratch;
  CentredData own = problem;
  std::array<Reader, 2> values;
  std::array<Matrix<double>, 2> maps;
  std::array<double, 2> growths{};
  for (const int s : {0, 1}) {
    const Reader& side = problem.sides[s];
    const KernelFeatures* kernel = problem.kernels[s];
    maps[s] = kernel == nullptr ? identity(scratch, side.table.cols) : kernel->map();
    growths[s] = kernel == nullptr ? 0 : sum_of_squares(maps[s]) / ridge_of(options, s).value;
    values[s] = {scratch,
                 kernel == nullptr
                     ? side.table
                     : joined(scratch, kernel->own_values(scratch), std::array{kernel->input()}),
                 side.rows, side.name};
    values[s].guess_shift();
  }
  const Covariances<double> raw = measure(scratch, values[0], &values[1], problem.sample_size);
  if (values[0].settled || values[1].settled) return false;  // They may have been rescaled.
  const double rounding = product_rounding * raw.sample_size.error_growth / raw.sample_size.divisor;
  Covariances<double> sums = raw;
  const auto squares = [&](int s) {
    return as_array(raw.states[s]).row(ColumnStats::square).head(maps[s].rows);
  };
  for (const int s : {0, 1}) {
    const Index size = maps[s].rows;
    if (rounding * growths[s] * squares(s).mean() > scores_allowance * default_tolerance)
      return false;
    mirror_lower(raw.within[s]);
    sums.within[s] = cross_product(
        scratch, maps[s],
        product(scratch, raw.within[s].block(0, 0, size, size), maps[s], {.right = Part::upper}),
        {.left = Part::lower});
    const auto state = sums.states[s] = own.sides[s].state =
        copied(scratch, problem.sides[s].state);
    for (const auto row : {ColumnStats::shift, ColumnStats::drift})
      multiply(state.middle_rows(row, 1), raw.states[s].block(row, 0, 1, size), maps[s]);
    as_array(state).row(ColumnStats::square) =
        as_array(sums.within[s]).matrix().diagonal().transpose();
  }
  sums.between = cross_product(scratch, maps[1],
                               product(scratch, raw.between.block(0, 0, maps[1].rows, maps[0].rows),
                                       maps[0], {.right = Part::upper}),
                               {.left = Part::lower});
  own.sums = &sums;
  solve(scratch, own, options, layout, record);
  RowVector errors = RowVector::Zero(layout.components);
  for (const int s : {0, 1}) {
    const auto weights =
        product(scratch, maps[s],
                padded(scratch, record + layout.sides[s].weights, maps[s].rows, layout.components));
    for (const int side : {0, 1})
      as_array(inputs.of(side, s, weights.cols)) =
          with_scores(raw, side, inputs.cols[side], s, weights);
    if (problem.kernels[s] == nullptr) continue;
    errors +=
        rounding * (as_array(weights).square().colwise() * squares(s).transpose()).colwise().sum();
  }
  return errors.maxCoeff() < default_tolerance;
}

/// Copies a record into one with room for more columns and pairs, which are zero.
void widen(double* from, const Layout& narrow, double* to, const Layout& wide) {
  const Index k = narrow.components;
  const auto copy_field = [&](Index source, Index target, Index rows, Index cols, Index width) {
    field_of(to, target, rows, width).leftCols(cols) = field_of(from, source, rows, cols);
  };
  std::fill_n(to, wide.size, 0.0);
  for (const auto field : {&Layout::correlations, &Layout::penalized_correlations})
    std::copy_n(from + narrow.*field, k, to + wide.*field);
  for (const auto field :
       {&Layout::ok, &Layout::n_samples, &Layout::test_samples, &Layout::rows_dropped})
    to[wide.*field] = from[narrow.*field];
  std::copy_n(from + narrow.confound_mean, narrow.confounds, to + wide.confound_mean);
  for (const int s : {0, 1}) {
    const SideLayout& a = narrow.sides[s];
    const SideLayout& b = wide.sides[s];
    for (const auto field : {&SideLayout::rank, &SideLayout::reg, &SideLayout::scaled})
      to[b.*field] = from[a.*field];
    for (const auto field : {&SideLayout::mean, &SideLayout::std})
      std::copy_n(from + a.*field, a.cols, to + b.*field);
    for (const auto field :
         {&SideLayout::weights, &SideLayout::loadings, &SideLayout::cross_loadings}) {
      if (b.*field > 0) copy_field(a.*field, b.*field, a.cols, k, wide.components);
    }
    std::copy_n(from + a.coupling, k, to + b.coupling);
    copy_field(a.confound_effects, b.confound_effects, narrow.confounds, a.cols, b.cols);
  }
}

/// Finds those of standardised inputs from the scores, in one pass of bounded memory.
void sum_over_scores(const Observations& sample, const CentredData& inputs,
                     const BothColumns& columns, const Layout& layout, const double* record,
                     const InputCovariances& out) {
  const Scratch scratch;
  const Rows& rows = inputs.sides[0].rows;
  const Index k = layout.components;
  const auto mapped = [&](int s) {
    return MappedRows(scratch, scoring_map(scratch, record, layout, s), sample.sides[s],
                      side_names[s], sample.confounds, rows);
  };
  const std::array scorers{mapped(0), mapped(1)};
  fill_zero(out.all);
  sum_over_rows(out.all, rows.count,
                work_of(rows.count, layout.sides[0].cols + layout.sides[1].cols, 100 + k),
                [&](Index first, Index count, const Matrix<double>& sums) {
                  const Scratch local;
                  const auto scores = zeros(local, count, 2 * out.width);
                  for (const int s : {0, 1})
                    scorers[s].fill(first, scores.block(0, s * out.width, count, k), true);
                  for (Index i = 0; i < count; ++i)
                    scale_row(scores, i, rows.root(first + i) / sqrt(inputs.sample_size.divisor));
                  for (const int s : {0, 1}) {
                    const auto unit = matrix(local, count, columns[s].size());
                    standardised(inputs.sides[s], columns[s]).load(first, 0, unit);
                    multiply(sums.middle_rows(s * out.cols[0], unit.cols), transposed(unit), scores,
                             {Update::add});
                  }
                });
}

/// Writes what a record says of the columns behind a kernel. `loadings` become correlations.
void describe_inputs(const CentredData& problem, const Layout& layout, double* record,
                     const InputCovariances& loadings, bool known) {
  const Scratch scratch;
  Observations sample = *problem.sample;
  for (const int s : {0, 1}) {
    if (problem.kernels[s] != nullptr) sample.sides[s] = problem.kernels[s]->input();
  }
  CentredData inputs = open_problem(scratch, sample, false);
  const Index k = layout.components;
  const std::array columns{surveyed_columns(scratch, inputs.sides[0], inputs.sample_size),
                           surveyed_columns(scratch, inputs.sides[1], inputs.sample_size)};
  if (!known) sum_over_scores(sample, inputs, columns, layout, record, loadings);
  for (int s = 0; s < 2 && known; ++s)
    as_array(loadings.of(s)).colwise() *=
        inverse_or_zero(as_vector(columns[s].std, loadings.cols[s])).transpose();
  // The sign follows the columns, not the features.
  const RowVector signs = leading_signs(loadings.of(0, 0, k));
  Layout of_inputs = layout;
  of_inputs.sides = layout.inputs;
  write_confounds(inputs, of_inputs, record);
  for (const int s : {0, 1}) {
    const SideLayout& at = layout.sides[s];
    for (const Index field : {at.weights, at.loadings, at.cross_loadings}) {
      if (field > 0) field_of(record, field, at.cols, k).rowwise() *= signs;
    }
    if (problem.kernels[s] == nullptr) continue;
    const SideLayout& own = layout.inputs[s];
    for (Index j = 0; j < own.cols; ++j) record[own.mean + j] = mean_of(columns[s].state, j);
    std::copy_n(columns[s].std, own.cols, record + own.std);
    const auto with = [&](int side) { return as_array(loadings.of(s, side, k)); };
    field_of(record, own.loadings, own.cols, k) = (with(s).rowwise() * signs).min(1.0).max(-1.0);
    field_of(record, own.cross_loadings, own.cols, k) =
        (with(1 - s).rowwise() * signs).min(1.0).max(-1.0);
  }
}

}  // namespace

void solve_with_kernels(Arena& arena, CentredData& problem, const Options& options,
                        const Layout& layout, double* record) {
  // Landmarks that add nothing have been dropped, and there are often few left.
  const auto [p, q] = std::pair(problem.sides[0].table.cols, problem.sides[1].table.cols);
  const Layout narrow(p, q, std::min({layout.components, p, q}), layout.confounds, false,
                      {.cross_loadings = layout.extras.cross_loadings});
  double* inner = arena.take<double>(narrow.size);
  const InputCovariances inputs(arena, layout);
  const bool from_sums = solve_from_kernel_sums(problem, options, narrow, inner, inputs);
  if (!from_sums) solve_linear(arena, problem, options, narrow, inner);
  widen(inner, narrow, record, layout);
  if (layout.correlations_only) return;
  for (const int s : {0, 1}) {
    if (problem.kernels[s] != nullptr) problem.kernels[s]->write(layout, s, record);
  }
  describe_inputs(problem, layout, record, inputs, from_sums);
}

}  // namespace cancor
