#include "resampling/estimator.hpp"

#include "cancor/error.hpp"
#include "scoring/row_map.hpp"

namespace cancor {
namespace {

/// The sample with the first pairs' scores among its confounds.
Sample given_pairs(Arena& arena, Sample sample, const double* record, const Layout& layout,
                   Index pairs) {
  const Index known = sample.confounds.cols;
  const auto all = zeros(arena, sample.sides[0].rows, known + 2 * pairs);
  const Scratch scratch(arena);
  const auto place = [&](const Matrix<double>& values, Index first) {
    for (Index i = 0; i < values.rows; ++i) {
      std::copy_n(values.row(i), values.cols, &all(sample.rows.source(i), first));
    }
  };
  if (known > 0) place(values_of(scratch, sample.confounds, sample.rows), 0);
  for (const int s : {0, 1}) {
    place(scores_of(scratch, record, layout, sample, s).left(pairs), known + s * pairs);
  }
  sample.confounds = table_of(all);
  return sample;
}

}  // namespace

Layout Estimator::layout(const Sample& sample, const Options& options, Index pairs) const {
  const auto [p, q] = std::pair(sample.sides[0].cols, sample.sides[1].cols);
  if (pairs == 0) pairs = checked_components(options, p, q, work_of(sample.sides[0].rows));
  return {p, q, pairs, sample.confounds.cols, options.correlations_only, extras(options)};
}

void Estimator::fit(const Sample& sample, const Options& options, const Layout& layout,
                    double* record) const {
  const Scratch scratch;
  Problem problem = open_problem(scratch, sample, false);
  solve(scratch, problem, options, layout, record);
}

void Estimator::solve_all(const Batch& batch) const {
  if (solves_from_sums(batch.options)) return batch.solve_all();
  parallel_over_problems(
      batch.count, work_of(batch.count, 1e6 + 100 * batch.rows * work_of(batch.layout.size)),
      [&](Index i) {
        batch.guarded(i, [&](Arena& arena, double* record) {
          solve(arena, *batch.open(arena, i).problem, batch.options, batch.layout, record);
        });
      });
}

Grid Estimator::completed(Grid grid, const Search& search, const Options& options) const {
  return search.with_spanning_penalties(std::move(grid), options);
}

std::vector<double> Estimator::score_grid(const Grid& grid, const Search& search,
                                          const Options& options) const {
  return search.scores(grid, [&](Arena& arena, const Search::Fold& fold) {
    for (Index cell = 0; cell < grid.cells(); ++cell) {
      const Scratch scratch(arena);
      const Options own = grid.applied(options, cell);
      const Layout fields = layout(search.sample, own, search.k);
      double* record = scratch->take<double>(fields.size);
      try {
        Problem problem = fold.open(scratch);
        solve(scratch, problem, own, fields, record);
        fold.record(cell, 1, fold.test.score(scratch, record, fields));
      } catch (const DegenerateError&) {
        fold.degenerate[cell] = true;
      }
    }
  });
}

// The statistic is the first penalised correlation of what the earlier pairs leave.
Matrix<double> Estimator::test_steps(Arena& arena, const Design& design, const Options& options,
                                     Index steps) const {
  const auto results = design.results(arena, steps);
  const Layout all = layout(design.sample, options, steps);
  double* observed = arena.take<double>(all.size);
  fit(design.sample, options, all, observed);
  for (Index step = 0; step < steps && observed[all.correlations + step] > 0; ++step) {
    const Scratch scratch;
    const Sample rest =
        step == 0 ? design.sample : given_pairs(scratch, design.sample, observed, all, step);
    const Layout first = layout(rest, options, 1);
    design.for_each_order(rest, [&](Index i, const Sample& moved) {
      const Scratch local;
      double* record = local->take<double>(first.size);
      fit(moved, options, first, record);
      results(i, step) = record[first.penalized_correlations];
      if (step == 0) results(i, steps) = results(i, 0);
    });
    if (!design.goes_on(results, step)) break;
  }
  return results;
}

}  // namespace cancor
