// One decomposition of each side in each fold serves the whole grid.
#include "resampling/tune.hpp"

#include "pairs/conclude.hpp"
#include "pairs/pairs.hpp"
#include "resampling/held_out.hpp"
#include "resampling/training.hpp"
#include "runtime/parallel.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

using Grid = std::array<std::vector<double>, 2>;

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

Decomposition decompose_sample(Arena& arena, Problem& problem, const Options& options,
                               const Grid& grid) {
  const auto penalised = [&](int s) { return grid[s].empty() || std::ranges::max(grid[s]) > 0; };
  const Decomposition parts =
      decompose(arena, problem, {options.x.scale, options.y.scale}, {penalised(0), penalised(1)});
  require_solvable({work_of(parts.axes[0].rank()), work_of(parts.axes[1].rank())}, {1, 1},
                   infinity);
  return parts;
}

/// Whether a cell's correlations of 1 are forced by rows that are fewer than they seem.
bool lacks_rows(const Decomposition& parts, const std::array<double, 2>& regs,
                const Facts<double>& facts) {
  const Scratch scratch;
  const std::array sides{whiten(scratch, parts.axes[0], regs[0]).side,
                         whiten(scratch, parts.axes[1], regs[1]).side};
  const Layout layout(sides[0].columns.size(), sides[1].columns.size(), 1, 0, true);
  try {
    conclude(scratch, sides, parts.penalised(scratch, regs), facts, layout,
             scratch->take<double>(layout.size));
  } catch (const DegenerateError&) {
    return true;
  }
  return false;
}

/// Scores one fold for every cell of the grid; degenerate cells are flagged.
PairedSums score_fold(Arena& arena, const Problem& problem, const Decomposition& parts,
                      const Rows& test, const Matrix<double>& confounds, const Grid& grid, Index k,
                      bool* degenerate) {
  const std::array ranks{work_of(parts.axes[0].rank()), work_of(parts.axes[1].rank())};
  const Index rank = std::min(parts.axes[0].rank(), parts.axes[1].rank());
  const Index cells = std::ssize(grid[0]) * std::ssize(grid[1]);

  // As rows: each cell's scores in terms of the sides' bases, scaled to variance 1.
  const std::array coordinates{zeros(arena, cells * k, parts.axes[0].rank()),
                               zeros(arena, cells * k, parts.axes[1].rank())};
  parallel_for(
      cells, work_of(cells, 2e4 + 4 * ranks[0] * ranks[1] * work_of(rank + 100)), [&](Index cell) {
        const std::array regs{grid[0][cell / grid[1].size()], grid[1][cell % grid[1].size()]};
        degenerate[cell] = !solvable(ranks, regs, problem.facts.dimension);
        if (degenerate[cell]) return;
        const Scratch scratch;
        const auto pairs = leading_pairs(scratch, parts.penalised(scratch, regs), std::min(k, rank),
                                         work_of(rank), Wanted::vectors);
        double correlation = pairs.values[0];
        for (const int s : {0, 1}) {
          const auto rows = coordinates[s].middle_rows(cell * k, std::min(k, rank));
          transpose(pairs.vectors[s], rows);
          scale_columns(rows, shrink_factors(scratch, parts.axes[s], regs[s]));
          correlation *= inverse_root(dot(rows.data, rows.data, rows.cols));
          for (Index c = 0; c < rows.rows; ++c) {
            scale_row(rows, c,
                      sqrt(problem.facts.divisor) *
                          inverse_root(dot(rows.row(c), rows.row(c), rows.cols)));
          }
        }
        degenerate[cell] = min(regs[0], regs[1]) == 0 && correlation >= nearly_one &&
                           lacks_rows(parts, regs, problem.facts);
      });

  std::array readers = read_like(arena, problem, {{test.count, test.index}});
  std::array<Matrix<double>, 2> maps;
  std::array<Matrix<double>, 2> row_products;
  for (const int s : {0, 1}) {
    const Axes& axes = parts.axes[s];
    readers[s] = standardised(readers[s], axes.columns);
    maps[s] = transposed_copy(arena, product(arena, coordinates[s], to_basis(arena, axes)));
    if (axes.wide && test.count > 0) {
      row_products[s] = products_with_rows(arena, readers[s], axes);
    }
  }
  return {arena,
          test,
          cells * k,
          maps[0].rows + maps[1].rows,
          [&](int s, Index first, const Matrix<double>& scores) {
            if (!parts.axes[s].wide) {
              return readers[s].project(first, maps[s], scores);
            }
            multiply(scores, row_products[s].middle_rows(first, scores.rows), maps[s]);
          },
          confounds};
}

/// The search of a grid over some folds.
struct Search {
  const Sample& sample;
  const Folds& folds;
  const Training& training;
  Index k;

  /// The held-out score of each cell, or NaN.
  std::vector<double> scores(const Options& options, const Grid& grid, Call* progress) const {
    const Scratch scratch;
    const Index cells = std::ssize(grid[0]) * std::ssize(grid[1]);
    HeldOut held_out(folds.count(), cells * k);
    bool* degenerate = scratch->take<bool>(folds.count() * cells);
    std::array<std::atomic<bool>, 2> dependent{};
    std::array<std::atomic<bool>, 2> rounded_sum{};
    const double rank =
        work_of(std::min({sample.sides[0].cols, sample.sides[1].cols, sample.rows.count}));
    const double work = fitting_work(sample) + work_of(cells, 5e4 + 4 * rank * rank * (rank + 100));
    folds.for_each(work, [&](Index fold, Arena& arena) {
      const Sample left_out = folds.test(arena, fold);
      const Rows test = select_rows(arena, left_out, false);
      const auto confounds =
          folds.of_series() ? held_out_confounds(arena, left_out) : Matrix<double>{};
      Problem problem = training.open(arena, fold);
      const Decomposition parts = decompose_sample(arena, problem, options, grid);
      for (const int s : {0, 1}) {
        if (parts.axes[s].rank() < parts.axes[s].columns.varying()) dependent[s] = true;
        if (std::ranges::min(grid[s]) == 0 && has_decimal_sum(parts.axes[s])) rounded_sum[s] = true;
      }
      held_out.record(
          fold, test.count, folds.holds_out_few_groups(fold),
          score_fold(arena, problem, parts, test, confounds, grid, k, degenerate + fold * cells));
      if (progress != nullptr) progress->advance(1);
    });

    std::vector<double> out(cells);
    for (Index cell = 0; cell < cells; ++cell) {
      for (Index c = 0; c < k; ++c) out[cell] += held_out.overall(cell * k + c) / work_of(k);
      for (Index fold = 0; fold < folds.count(); ++fold) {
        if (degenerate[fold * cells + cell]) out[cell] = not_a_number;
      }
    }
    for (const int s : {0, 1}) {
      const bool other_units = dependent[s] && !ridge_of(options, s).scale;
      const bool other_rank = rounded_sum[s] && std::ranges::max(grid[s]) > 0;
      if (other_units || other_rank) rescore_unpenalised(s, options, grid, out);
    }
    return out;
  }

  /// Without a penalty, a fit shares weight between dependent columns in standardised units,
  /// whatever `scale` is. Held-out rows that break the dependence can tell. It also drops a plain
  /// sum that only decimals keep from zero.
  void rescore_unpenalised(int side, Options options, const Grid& grid,
                           std::vector<double>& out) const {
    const Index width = std::ssize(grid[1]);
    const auto place = [&](Index cell, int s) { return s == 0 ? cell / width : cell % width; };
    (side == 0 ? options.x : options.y).scale = true;
    Grid line = grid;
    line[side] = {0};
    std::vector<double> again;
    for (Index cell = 0; cell < std::ssize(out); ++cell) {
      if (grid[side][place(cell, side)] > 0 || std::isnan(out[cell])) continue;
      if (again.empty()) again = scores(options, line, nullptr);
      out[cell] = again[place(cell, 1 - side)];
    }
  }
};

Tuning tune_sample(const Sample& sample, const Options& options, const Resampling& plan, Grid grid,
                   Call* progress) {
  const Scratch scratch;
  const Index k = checked_components(options, sample.sides[0].cols, sample.sides[1].cols,
                                     work_of(sample.rows.count));
  const Folds folds(scratch, sample, plan);
  const Training training(scratch, sample, folds, [](const Problem& /*whole*/) {
    return std::optional(std::array{tuning_demand, tuning_demand});
  });
  if (grid[0].empty() || grid[1].empty()) {
    const Scratch whole;
    Problem problem = training.open_all(whole);
    const Decomposition parts = decompose_sample(whole, problem, options, grid);
    for (const int s : {0, 1}) {
      if (grid[s].empty()) grid[s] = spanning_grid(parts.axes[s]);
    }
  }
  Tuning out{grid, Search{sample, folds, training, k}.scores(options, grid, progress), {}};
  double best = -infinity;
  for (std::size_t cell = 0; cell < out.scores.size(); ++cell) {
    if (!(out.scores[cell] > best + 1e-12)) continue;  // Rounding must not break a tie.
    best = out.scores[cell];
    out.best = {grid[0][cell / grid[1].size()], grid[1][cell % grid[1].size()]};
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

double best_tuned_score(const Sample& sample, const Options& options, const Resampling& outer) {
  double best = -1;
  for (const double score : tune_within(sample, options, outer).scores)
    best = std::fmax(best, score);
  return best;
}

Options with_tuned_penalties(const Sample& sample, Options options, const Resampling& outer) {
  const Tuning tuning = tune_within(sample, options, outer);
  options.x.value = tuning.best[0];
  options.y.value = tuning.best[1];
  return options;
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
