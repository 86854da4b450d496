#include "pairs/degeneracy.hpp"
#include "resampling/estimator.hpp"

namespace cancor {
namespace {

/// Ten penalties from well under the smallest eigenvalue of the covariance to well over the
/// largest.
std::vector<double> spanning_grid(const PrincipalAxes& axes) {
  constexpr int size = 10;
  const double unit =
      axes.scaled ? 1 : penalty_of(1.0, false, axes.columns.std, axes.columns.size()).unit;
  const double largest = std::pow(axes.values[0] * unit, 2);
  const double lowest = max(std::pow(axes.values[axes.rank() - 1] * unit, 2) / 100, largest * 1e-7);
  if (!(lowest > 1e-300 && largest < 1e300)) {
    throw Error(
        "penalties in the units of these data are beyond the range of float64; rescale the data, "
        "or use scale=True");
  }
  std::vector<double> grid(size);
  for (int i = 0; i < size; ++i) {
    grid[i] = lowest * std::pow(10 * largest / lowest, i / (size - 1.0));
  }
  return grid;
}

/// Up to `count` values, evenly spaced in their logarithms, and whole if the setting is.
std::vector<double> ladder(double low, double high, int count, bool whole) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) {
    const double value = high * std::pow(min(low, high) / high, 1 - i / (count - 1.0));
    values.push_back(whole ? std::round(value) : value);
  }
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

double& setting_of(Ridge& ridge, Features& features, Setting setting) {
  return *std::array{&ridge.value, &features.pca, &features.sparsity,
                     &features.keep}[static_cast<int>(setting)];
}

/// The grid, with values that suit a side wherever it has none. Tied sides take the lower range.
Grid completed(Grid grid, const Search& search, const Options& options) {
  const auto& [sample, folds, training, k, progress] = search;
  if (grid.tied) grid[1] = grid[0];
  if (grid.cells() > 0) return grid;
  const Scratch scratch;
  Grid found = grid;
  if (grid.over == Setting::reg && options.sets.empty()) {
    CentredData problem = training.open_all(scratch);
    const auto parts = decompose_for(grid, scratch, problem, options)
                           .leading({options.features[0].pca, options.features[1].pca});
    found = {{spanning_grid(parts.axes[0]), spanning_grid(parts.axes[1])}};
  } else {
    const Layout layout = estimator_for(options).layout(sample, options, k);
    for (const int s : {0, 1}) {
      double cols = work_of(layout.sides[s].cols);
      for (const Set& set : options.sets) cols = min(cols, work_of(set.cols));
      if (grid.over == Setting::pca)
        cols = std::clamp(work_of(folds.train(scratch, 0).rows.count / 3), 1.0, cols);
      found[s] = grid.over == Setting::reg ? ladder(1e-3, 1e3, 10, false)
                 : grid.over == Setting::sparsity
                     ? ladder(max(1.2 / sqrt(cols), 0.03), 1, 8, false)
                     : ladder(grid.over == Setting::pca ? work_of(k) : 1, cols, 8, true);
    }
  }
  if (grid.tied) found[0] = found[1] = found[found[0].back() <= found[1].back() ? 0 : 1];
  for (const int s : {0, 1}) {
    if (grid[s].empty()) grid[s] = found[s];
  }
  return grid;
}

Tuning tune_sample(const Observations& sample, const Options& options, const Resampling& plan,
                   Grid grid, Call* progress) {
  const Scratch scratch;
  grid.tied |= !options.sets.empty();
  const Estimator& estimator =
      estimator_for(as_tuned(options, {.tune_penalties = true, .over = grid.over}));
  const Index k = estimator.layout(sample, options, 0, sample.rows.count).components;
  const Folds folds(scratch, sample, plan);
  const auto demands = [](const CentredData& /*whole*/) {
    return std::optional(std::array{tuning_demand, tuning_demand});
  };
  const Training training(
      scratch, sample, folds, demands,
      sample.unfitted == nullptr && !estimator.extras(options).sparse && options.sets.empty());
  const Search search{sample, folds, training, k, progress};
  grid = completed(std::move(grid), search, options);
  Tuning out{{grid[0], grid[1]}, estimator.score_grid(grid, search, options), {}};
  double best = -infinity;
  for (Index cell = 0; cell < grid.cells(); ++cell) {
    if (!(out.scores[cell] > best + 1e-12)) continue;  // Rounding must not break a tie.
    best = out.scores[cell];
    out.best = grid.values(cell);
  }
  if (best == -infinity) {
    throw DegenerateError(grid.over == Setting::reg
                              ? "every point of the grid leaves correlations of 1 forced in some "
                                "fold; add positive penalties to it"
                              : "every point of the grid leaves correlations of 1 forced in some "
                                "fold; add lower values to it, or use a penalty");
  }
  return out;
}

Tuning tune_within(const Observations& sample, Options options, const Resampling& outer) {
  const Scratch scratch;
  options.components = 1;
  Grid grid{{}, outer.over};
  for (const int s : {0, 1}) {
    double& own = setting_of(s == 0 ? options.x : options.y, options.features[s], outer.over);
    if (!outer.tuned_sides[s]) grid[s] = {own};
  }
  return tune_sample(sample, options, inner_plan(scratch, sample, outer), grid, nullptr);
}

}  // namespace

Options Grid::applied(Options options, Index cell) const {
  setting_of(options.x, options.features[0], over) = values(cell)[0];
  setting_of(options.y, options.features[1], over) = values(cell)[1];
  for (Set& set : options.sets) setting_of(set.ridge, set.features, over) = values(cell)[0];
  return options;
}

Decomposition decompose_for(const Grid& grid, Arena& arena, CentredData& problem,
                            const Options& options) {
  std::array<bool, 2> penalised{};
  std::array<double, 2> most{};
  for (const int s : {0, 1}) {
    const double largest = grid[s].empty() ? infinity : std::ranges::max(grid[s]);
    penalised[s] = (grid.over == Setting::reg ? largest : ridge_of(options, s).value) > 0;
    most[s] = options.features[s].pca;
    if (grid.over == Setting::pca)
      most[s] = std::ranges::min(grid[s]) >= 1 || largest == 0 ? largest : infinity;
  }
  const Decomposition parts = decompose(arena, problem, options, penalised, most, tuning_tolerance);
  require_solvable({work_of(parts.axes[0].rank()), work_of(parts.axes[1].rank())}, {1, 1},
                   infinity);
  return parts;
}

void Search::Fold::fit_each_cell(
    const Grid& grid, const Options& options, const Layout& layout,
    FunctionRef<void(const Options&, const Layout&, double*)> fit) const {
  parallel_for(grid.cells(), infinity, [&](Index cell) {
    const Scratch scratch;
    double* fitted = scratch->take<double>(layout.size);
    try {
      fit(grid.applied(options, cell), layout, fitted);
      record(cell, 1, test.score(scratch, fitted, layout));
    } catch (const DegenerateError&) {
      degenerate[cell] = true;
    }
  });
}

std::vector<double> Search::scores(const Grid& grid,
                                   FunctionRef<void(Arena&, const Fold&)> score) const {
  const Scratch scratch;
  const Index cells = grid.cells();
  HeldOut held_out(folds.count(), cells * k);
  bool* degenerate = scratch->filled(folds.count() * cells, false);
  const double rank =
      work_of(std::min({sample.sides[0].cols, sample.sides[1].cols, sample.rows.count}));
  const double work = fitting_work(sample) + work_of(cells, 5e4 + 4 * rank * rank * (rank + 100));
  folds.for_each(work, [&](Index fold, Arena& arena) {
    const TestRows test = folds.held_out(arena, fold);
    held_out.describe(fold, test);
    score(arena, {training, fold, test, held_out, k, degenerate + fold * cells});
    if (progress != nullptr) progress->advance(1);
  });
  std::vector<double> out(cells);
  for (Index cell = 0; cell < cells; ++cell) {
    for (Index c = 0; c < k; ++c) out[cell] += held_out.overall(cell * k + c) / work_of(k);
    for (Index fold = 0; fold < folds.count(); ++fold) {
      if (degenerate[fold * cells + cell]) out[cell] = not_a_number;
    }
  }
  return out;
}

double best_tuned_score(const Observations& sample, const Options& options,
                        const Resampling& outer) {
  double best = -1;
  for (const double score : tune_within(sample, options, outer).scores)
    best = std::fmax(best, score);
  return best;
}

Options with_tuned_penalties(const Observations& sample, const Options& options,
                             const Resampling& outer) {
  const auto [x, y] = tune_within(sample, options, outer).best;
  return Grid{{{{x}, {y}}}, outer.over}.applied(options, 0);
}

Tuning tune(const Data& data, const Options& options, const Resampling& plan,
            std::array<std::vector<double>, 2> grid, bool tied) {
  for (const auto& penalties : grid) {
    for (const double penalty : penalties) check_ridge({penalty});
  }
  Call call(options.execution);
  const Scratch scratch;
  return tune_sample(usable_sample(scratch, data, options, plan.groups, "tune"), options, plan,
                     {std::move(grid), plan.over, tied}, &call);
}

}  // namespace cancor
