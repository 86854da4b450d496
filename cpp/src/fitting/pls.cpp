#include "fitting/pls.hpp"

#include "fitting/one_view.hpp"
#include "pairs/canonical_pairs.hpp"
#include "pairs/krylov.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

/// How many steps cost as much as the direct route; 0 if that leaves too few.
Index affordable_steps(const CentredData& problem, Index pairs) {
  const double n = work_of(problem.sides[0].rows.count);
  const double cols = work_of(problem.sides[0].table.cols + problem.sides[1].table.cols);
  const std::array ranks{min(n, work_of(problem.sides[0].table.cols)),
                         min(n, work_of(problem.sides[1].table.cols))};
  const double rank = min(ranks[0], ranks[1]);
  const double direct = n * cols * min(cols, n) + 8 * rank * ranks[0] * ranks[1];
  const double step = n * cols * work_of(4 * krylov_block(pairs) + 60);
  const double steps = min(direct / step, rank / work_of(2, krylov_block(pairs)));
  return steps < 20 ? 0 : static_cast<Index>(steps);
}

}  // namespace

bool solve_by_passes(Arena& arena, CentredData& problem, const Options& options,
                     const Layout& layout, double* record) {
  if (options.x.value != infinity || options.y.value != infinity ||
      options.solver != Solver::automatic || problem.sums != nullptr || is_strict(options)) {
    return false;
  }
  const Index steps = affordable_steps(problem, layout.components);
  if (steps == 0) return false;
  const Scratch scratch(arena);
  std::array<WhitenedView<double>, 2> sides;
  BothColumns weighted;  // Z diag(ratio)
  for (const int s : {0, 1}) {
    Reader& reader = problem.sides[s];
    const Columns<double> columns = surveyed_columns(scratch, reader, problem.sample_size);
    const bool full = is_wide(reader) ? part_shows_full_row_rank(reader, columns)
                                      : part_shows_full_rank(reader, columns);
    if (!full) return false;
    const double rank =
        is_wide(reader) ? problem.sample_size.dimension : work_of(columns.varying());
    sides[s] = {columns, {}, {}, rank, infinity, ridge_of(options, s).scale};
    weighted[s] = columns;
    weighted[s].gain = gains_in_metric(scratch, columns, sides[s].scaled);
  }
  // Rows of weights for one side -> rows of the products of their scores with the columns of
  // another.
  const auto through = [&](Arena& room, int from, const Matrix<double>& rows, int to,
                           const Columns<double>& columns) {
    const auto scores =
        scores_of(room, problem.sides[from], weighted[from], transposed_copy(room, rows));
    return transposed_copy(room, loadings_of(room, problem.sides[to], columns, scores));
  };
  const auto apply = [&](Arena& room, int side, const Matrix<double>& rows) {
    return through(room, 1 - side, rows, side, weighted[side]);
  };
  const auto pairs = leading_pairs(scratch, apply, {layout.sides[0].cols, layout.sides[1].cols},
                                   layout.components, steps);
  if (!pairs) return false;

  const auto k = zeros(scratch, layout.components, layout.components);
  for (Index i = 0; i < k.rows; ++i) k(i, i) = pairs->values[i];
  for (const int s : {0, 1}) {
    WhitenedView<double>& side = sides[s];
    side.to_weights = s == 0 ? pairs->left : pairs->right;
    side.to_loadings = through(scratch, s, side.to_weights, s, side.columns);
    scale_columns(side.to_weights, ratios_of(scratch, side.columns, side.scaled));
  }
  return !write_pairs(scratch, sides, k, problem.sample_size, layout, record);
}

}  // namespace cancor
