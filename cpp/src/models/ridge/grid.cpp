#include "models/ridge/ridge.hpp"
#include "pairs/canonical_pairs.hpp"
#include "pairs/pairs.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

/// Whether a cell's correlations of 1 are forced by rows that are fewer than they seem.
bool lacks_rows(const Decomposition& parts, const std::array<double, 2>& regs,
                const SampleSize<double>& sample_size) {
  const Scratch scratch;
  const std::array sides{whiten(scratch, parts.axes[0], regs[0]).side,
                         whiten(scratch, parts.axes[1], regs[1]).side};
  const Layout layout(sides[0].columns.size(), sides[1].columns.size(), 1, 0, true);
  try {
    write_pairs(scratch, sides, parts.penalised(scratch, regs), sample_size, layout,
                scratch->take<double>(layout.size));
  } catch (const DegenerateError&) {
    return true;
  }
  return false;
}

/// Scores one fold for every cell of the grid; degenerate cells are flagged.
PairedSums score_fold(Arena& arena, const CentredData& problem, const Decomposition& parts,
                      const TestRows& held_out, const Grid& grid, const Options& options, Index k,
                      bool* degenerate) {
  const Rows& test = held_out.rows;
  const std::array ranks{work_of(parts.axes[0].rank()), work_of(parts.axes[1].rank())};
  const Index rank = std::min(parts.axes[0].rank(), parts.axes[1].rank());
  const Index cells = grid.cells();

  // As rows: each cell's scores in terms of the sides' bases, scaled to variance 1.
  const std::array coordinates{zeros(arena, cells * k, parts.axes[0].rank()),
                               zeros(arena, cells * k, parts.axes[1].rank())};
  parallel_for(
      cells, work_of(cells, 2e4 + 4 * ranks[0] * ranks[1] * work_of(rank + 100)), [&](Index cell) {
        const Options own = grid.applied(options, cell);
        const std::array regs{own.x.value, own.y.value};
        const Decomposition kept = parts.leading({own.features[0].pca, own.features[1].pca});
        const Index live = std::min(kept.overlap.rows, kept.overlap.cols);
        const auto too_few = [k](const Features& side) {
          return side.pca >= 1 && side.pca < work_of(k);
        };
        degenerate[cell] =
            !solvable<double>({work_of(kept.overlap.rows), work_of(kept.overlap.cols)}, regs,
                              problem.sample_size.dimension) ||
            std::ranges::any_of(own.features, too_few);
        if (degenerate[cell]) return;
        const Scratch scratch;
        const auto pairs = leading_pairs(scratch, kept.penalised(scratch, regs), std::min(k, live),
                                         work_of(live), Wanted::vectors);
        double correlation = pairs.values[0];
        for (const int s : {0, 1}) {
          const auto rows =
              coordinates[s].block(cell * k, 0, std::min(k, live), kept.axes[s].rank());
          transpose(pairs.vectors[s], rows);
          scale_columns(rows, shrink_factors(scratch, kept.axes[s], regs[s]));
          correlation *= inverse_root(dot(rows.data, rows.data, rows.cols));
          for (Index c = 0; c < rows.rows; ++c) {
            scale_row(rows, c,
                      sqrt(problem.sample_size.divisor) *
                          inverse_root(dot(rows.row(c), rows.row(c), rows.cols)));
          }
        }
        degenerate[cell] = min(regs[0], regs[1]) == 0 && correlation >= nearly_one &&
                           lacks_rows(kept, regs, problem.sample_size);
      });

  std::array readers = read_like(arena, problem, {{test.count, test.index}});
  std::array<Matrix<double>, 2> maps;
  std::array<Matrix<double>, 2> row_products;
  for (const int s : {0, 1}) {
    const PrincipalAxes& axes = parts.axes[s];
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
          held_out.confounds};
}

}  // namespace

std::vector<double> RidgeCca::score_grid(const Grid& grid, const Search& search,
                                         const Options& options) const {
  // Without a penalty, a fit shares weight between dependent columns in standardised units,
  // whatever `scale` is, and held-out rows that break the dependence can tell. It also drops a
  // plain sum that only decimals keep from zero. Such cells are scored again, on their own.
  std::array<std::atomic<bool>, 2> differs_at_zero{};
  auto out = search.scores(grid, [&](Arena& arena, const Search::Fold& fold) {
    CentredData problem = fold.open(arena);
    Options own = options;
    const auto regs = penalties_of(problem, options);
    own.x.value = regs[0];
    own.y.value = regs[1];
    const Decomposition parts = decompose_for(grid, arena, problem, own);
    for (int s = 0; s < 2 && grid.over == Setting::reg && !grid.tied; ++s) {
      const PrincipalAxes& axes = parts.axes[s];
      if (std::ranges::min(grid[s]) > 0 || options.features[s].pca > 0) continue;
      if ((!axes.scaled && axes.rank() < axes.columns.varying()) ||
          (std::ranges::max(grid[s]) > 0 && has_decimal_sum(axes))) {
        differs_at_zero[s] = true;
      }
    }
    fold.record(0, grid.cells(),
                score_fold(arena, problem, parts, fold.test, grid, own, search.k, fold.degenerate));
  });
  for (const int s : {0, 1}) {
    if (!differs_at_zero[s]) continue;
    Options scaled = options;
    (s == 0 ? scaled.x : scaled.y).scale = true;
    Grid line = grid;
    line[s] = {0};
    const auto again =
        score_grid(line, {search.sample, search.folds, search.training, search.k, nullptr}, scaled);
    const Index width = std::ssize(grid[1]);
    for (Index cell = 0; cell < grid.cells(); ++cell) {
      if (grid.values(cell)[s] == 0 && !std::isnan(out[cell]))
        out[cell] = again[s == 0 ? cell % width : cell / width];
    }
  }
  return out;
}

}  // namespace cancor
