#include "resampling/estimator.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "scoring/row_map.hpp"

namespace cancor {
namespace {

/// The sample with the first pairs' scores among its confounds.
Observations given_pairs(Arena& arena, Observations sample, const double* record,
                         const Layout& layout, Index pairs) {
  const Index known = sample.confounds.cols;
  const auto all =
      zeros(arena, sample.sides[0].rows, known + std::max<Index>(layout.extras.sets, 2) * pairs);
  const Scratch scratch(arena);
  const auto place = [&](const Matrix<double>& values, Index first) {
    for (Index i = 0; i < values.rows; ++i) {
      std::copy_n(values.row(i), values.cols, &all(sample.rows.source(i), first));
    }
  };
  if (known > 0) place(values_of(scratch, sample.confounds, sample.rows), 0);
  Index next = known;
  for (const int s : {0, 1}) {
    const auto scores = scores_of(scratch, record, layout, sample, s);
    for (Index c = 0; c < scores.cols; c += layout.components, next += pairs)
      place(scores.block(0, c, scores.rows, pairs), next);
  }
  sample.confounds = table_of(all);
  return sample;
}

}  // namespace

Options as_tuned(const Options& options, const Resampling& plan) {
  if (!plan.tune_penalties || plan.over == Setting::reg) return options;
  const double any_value = plan.over == Setting::pca ? infinity : 1;
  return Grid{{{{any_value}, {any_value}}}, plan.over}.applied(options, 0);
}

Layout Estimator::layout(const Observations& sample, const Options& options, Index pairs,
                         Index rows) const {
  if (rows == 0) {
    const auto [before, after] = rows_lacking_lags(options);
    rows = sample.sides[0].rows - before - after;
  }
  Extras more = extras(options);
  more.sets = std::ssize(options.sets);
  std::array cols{sample.sides[0].cols, sample.sides[1].cols};
  Index narrowest = std::numeric_limits<Index>::max();
  const auto count = [&](Index set, Index width, double pca) {
    if (pca > work_of(width) && pca < infinity)
      throw Error(message("pca is ", pca, ", but ", set_name(options, set), " has only ", width,
                          " columns"));
    narrowest = std::min(narrowest, pca >= 1 && pca < infinity ? static_cast<Index>(pca) : width);
  };
  for (const int s : {0, 1}) {
    if (sample.unfitted != nullptr && options.features[s].kernel != Kernel::none) {
      more.kernel_inputs[s] = std::exchange(cols[s], most_features(options.features[s], rows));
    }
    count(s, cols[s], options.features[s].pca);
  }
  for (Index i = 0; i < more.sets; ++i)
    count(i, options.sets[i].cols, options.sets[i].features.pca);
  // Records of a given size are resampling's own, and it scores them.
  const bool correlations_only = options.correlations_only && pairs == 0;
  if (pairs == 0) pairs = checked_components(options, narrowest, narrowest, work_of(rows));
  return {cols[0], cols[1], pairs, sample.confounds.cols, correlations_only, more};
}

void Estimator::fit(const Observations& sample, const Options& options, const Layout& layout,
                    double* record) const {
  const Scratch scratch;
  CentredData problem = open_problem(scratch, sample, false);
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

std::vector<double> Estimator::score_grid(const Grid& grid, const Search& search,
                                          const Options& options) const {
  return search.scores(grid, [&](Arena& /*arena*/, const Search::Fold& fold) {
    fold.fit_each_cell(grid, options, layout(search.sample, options, search.k),
                       [&](const Options& own, const Layout& fields, double* record) {
                         const Scratch scratch;
                         CentredData problem = fold.open(scratch);
                         solve(scratch, problem, own, fields, record);
                       });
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
    const Observations rest =
        step == 0 ? design.sample : given_pairs(scratch, design.sample, observed, all, step);
    const Layout first = layout(rest, options, 1);
    design.test_each_order(rest, results, step, [&](const Observations& moved) {
      const Scratch local;
      double* record = local->take<double>(first.size);
      fit(moved, options, first, record);
      return record[first.penalized_correlations];
    });
    if (step == 0) as_array(results).col(steps) = as_array(results).col(0);
    if (!design.goes_on(results, step)) break;
  }
  return results;
}

}  // namespace cancor
