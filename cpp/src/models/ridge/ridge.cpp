#include "models/ridge/ridge.hpp"

#include "fitting/side.hpp"
#include "pairs/conclude.hpp"
#include "scoring/row_map.hpp"

namespace cancor {
namespace {

bool has_pca(const Options& options) {
  return options.features[0].pca > 0 || options.features[1].pca > 0;
}

/// CCA of the leading principal axes. Cross-loadings reach beyond those, so they take two passes.
void solve_reduced(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
                   double* record) {
  const auto regs = penalties_of(problem, options);
  const std::array kept{options.features[0].pca, options.features[1].pca};
  const Decomposition parts =
      decompose(arena, problem, options, {regs[0] > 0, regs[1] > 0}, kept, default_tolerance)
          .leading(kept);
  const std::array sides{whiten(arena, parts.axes[0], regs[0]).side,
                         whiten(arena, parts.axes[1], regs[1]).side};
  conclude(arena, sides, parts.penalised(arena, regs), problem.facts, layout, record);
  write_confounds(problem, layout, record);
  const Index k = layout.components;
  for (int s = 0; s < 2 && !layout.correlations_only; ++s) {
    const SideLayout& at = layout.sides[s];
    const SideLayout& other = layout.sides[1 - s];
    const auto weights = padded(arena, record + at.weights, at.cols, k);
    as_array(weights).colwise() *= as_vector(record + at.std, at.cols).transpose();
    // The readers' own states may be of sums in a basis.
    const auto reader = [&](int side) {
      Reader own = problem.sides[side];
      own.state = sides[side].columns.state;
      return own;
    };
    const auto scores = scores_of(arena, reader(s), sides[s].columns, weights);
    field_of(record, other.cross_loadings, other.cols, k) =
        as_array(loadings_of(arena, reader(1 - s), sides[1 - s].columns, scores));
  }
}

void solve_linear(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
                  double* record) {
  (has_pca(options) ? solve_reduced : solve)(arena, problem, options, layout, record);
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

/// Writes what a record says of the columns behind a kernel, in one pass of bounded memory.
void describe_inputs(const Problem& problem, const Layout& layout, double* record) {
  const Scratch scratch;
  Sample sample = *problem.sample;
  for (const int s : {0, 1}) {
    if (problem.kernels[s] != nullptr) sample.sides[s] = problem.kernels[s]->input();
  }
  Problem inputs = open_problem(scratch, sample, false);
  const Rows& rows = inputs.sides[0].rows;
  const Index k = layout.components;
  const auto mapped = [&](int s) {
    return MappedRows(scratch, scoring_map(scratch, record, layout, s), sample.sides[s],
                      side_names[s], sample.confounds, rows);
  };
  const std::array scorers{mapped(0), mapped(1)};
  const std::array columns{surveyed_columns(scratch, inputs.sides[0], inputs.facts),
                           surveyed_columns(scratch, inputs.sides[1], inputs.facts)};
  const std::array<Index, 2> starts{0, columns[0].size()};
  const Index width = round_up(k, lanes);
  const auto loadings = zeros(scratch, starts[1] + columns[1].size(), 2 * width);
  sum_over_rows(loadings, rows.count,
                work_of(rows.count, layout.sides[0].cols + layout.sides[1].cols, 100 + k),
                [&](Index first, Index count, const Matrix<double>& sums) {
                  const Scratch local;
                  const auto scores = zeros(local, count, 2 * width);
                  for (const int s : {0, 1})
                    scorers[s].fill(first, scores.block(0, s * width, count, k), true);
                  for (Index i = 0; i < count; ++i)
                    scale_row(scores, i, rows.root(first + i) / sqrt(inputs.facts.divisor));
                  for (const int s : {0, 1}) {
                    const auto unit = matrix(local, count, columns[s].size());
                    standardised(inputs.sides[s], columns[s]).load(first, 0, unit);
                    multiply(sums.middle_rows(starts[s], unit.cols), transposed(unit), scores,
                             {Update::add});
                  }
                });
  // The sign follows the columns, not the features.
  const RowVector signs = leading_signs(loadings.block(0, 0, starts[1], k));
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
    const auto with = [&](int side) {
      return as_array(loadings.block(starts[s], side * width, own.cols, k));
    };
    field_of(record, own.loadings, own.cols, k) = (with(s).rowwise() * signs).min(1.0).max(-1.0);
    field_of(record, own.cross_loadings, own.cols, k) =
        (with(1 - s).rowwise() * signs).min(1.0).max(-1.0);
  }
}

}  // namespace

std::array<double, 2> penalties_of(Problem& problem, const Options& options) {
  const auto penalty = [&](int s) {
    const Scratch scratch;
    const Ridge& ridge = ridge_of(options, s);
    return ridge.shrinkage ? examine(scratch, problem.sides[s], problem.facts, ridge).reg
                           : ridge.value;
  };
  return {penalty(0), penalty(1)};
}

void RidgeCca::solve(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
                     double* record) const {
  if (problem.kernels[0] == nullptr && problem.kernels[1] == nullptr)
    return solve_linear(arena, problem, options, layout, record);
  // Landmarks that add nothing have been dropped, and there are often few left.
  const auto [p, q] = std::pair(problem.sides[0].table.cols, problem.sides[1].table.cols);
  const Layout narrow(p, q, std::min({layout.components, p, q}), layout.confounds, false,
                      extras(options));
  double* inner = arena.take<double>(narrow.size);
  solve_linear(arena, problem, options, narrow, inner);
  widen(inner, narrow, record, layout);
  if (layout.correlations_only) return;
  for (const int s : {0, 1}) {
    if (problem.kernels[s] != nullptr) problem.kernels[s]->write(layout, s, record);
  }
  describe_inputs(problem, layout, record);
}

Extras RidgeCca::extras(const Options& options) const {
  return {.cross_loadings = has_pca(options)};
}

bool RidgeCca::solves_from_sums(const Options& options) const {
  return !has_pca(options) && !has_kernel(options) && !options.fill_missing;
}

}  // namespace cancor
