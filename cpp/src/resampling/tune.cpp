#include "pairs/degeneracy.hpp"
#include "resampling/estimator.hpp"

namespace cancor {
namespace {

/// Ten penalties from well under the smallest eigenvalue of the covariance to well over the
/// largest.
std::vector<double> spanning_grid(const Axes& axes) {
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

Tuning tune_sample(const Sample& sample, const Options& options, const Resampling& plan, Grid grid,
                   Call* progress) {
  const Scratch scratch;
  const Estimator& estimator = estimator_for(options);
  const Index k = checked_components(options, sample.sides[0].cols, sample.sides[1].cols,
                                     work_of(sample.rows.count));
  const Folds folds(scratch, sample, plan);
  const auto demands = [](const Problem& /*whole*/) {
    return std::optional(std::array{tuning_demand, tuning_demand});
  };
  const Training training(scratch, sample, folds, demands, estimator.solves_from_sums(options));
  const Search search{sample, folds, training, k, progress};
  Tuning out{estimator.completed(std::move(grid), search, options), {}, {}};
  out.scores = estimator.score_grid(out.grid, search, options);
  double best = -infinity;
  for (Index cell = 0; cell < out.grid.cells(); ++cell) {
    if (!(out.scores[cell] > best + 1e-12)) continue;  // Rounding must not break a tie.
    best = out.scores[cell];
    out.best = out.grid.values(cell);
  }
  if (best == -infinity) {
    throw DegenerateError(
        "every point of the grid leaves correlations of 1 forced in some fold; add positive "
        "penalties to it");
  }
  return out;
}

Tuning tune_within(const Sample& sample, Options options, const Resampling& outer) {
  const Scratch scratch;
  options.components = 1;
  return tune_sample(sample, options, inner_plan(scratch, sample, outer), {}, nullptr);
}

}  // namespace

Options Grid::applied(Options options, Index cell) const {
  options.x.value = values(cell)[0];
  options.y.value = values(cell)[1];
  return options;
}

Decomposition decompose_for(const Grid& grid, Arena& arena, Problem& problem,
                            const Options& options) {
  const auto penalised = [&](int s) { return grid[s].empty() || std::ranges::max(grid[s]) > 0; };
  const Decomposition parts =
      decompose(arena, problem, {options.x.scale, options.y.scale}, {penalised(0), penalised(1)});
  require_solvable({work_of(parts.axes[0].rank()), work_of(parts.axes[1].rank())}, {1, 1},
                   infinity);
  return parts;
}

Grid Search::with_spanning_penalties(Grid grid, const Options& options) const {
  if (grid.cells() > 0) return grid;
  const Scratch scratch;
  Problem problem = training.open_all(scratch);
  const Decomposition parts = decompose_for(grid, scratch, problem, options);
  for (const int s : {0, 1}) {
    if (grid[s].empty()) grid[s] = spanning_grid(parts.axes[s]);
  }
  return grid;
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
    score(arena,
          {training, fold, folds.held_out(arena, fold), held_out, k, degenerate + fold * cells});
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

double best_tuned_score(const Sample& sample, const Options& options, const Resampling& outer) {
  double best = -1;
  for (const double score : tune_within(sample, options, outer).scores)
    best = std::fmax(best, score);
  return best;
}

Options with_tuned_penalties(const Sample& sample, const Options& options,
                             const Resampling& outer) {
  const auto [x, y] = tune_within(sample, options, outer).best;
  return Grid{{{{x}, {y}}}}.applied(options, 0);
}

Tuning tune(const Data& data, const Options& options, const Resampling& plan, Grid grid) {
  for (const auto& penalties : grid) {
    for (const double penalty : penalties) check_ridge({penalty});
  }
  Call call(options.execution);
  const Scratch scratch;
  return tune_sample(usable_sample(scratch, data, options, "tune"), options, plan, std::move(grid),
                     &call);
}

}  // namespace cancor
