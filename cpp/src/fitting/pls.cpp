#include "fitting/pls.hpp"

#include "fitting/side.hpp"
#include "pairs/conclude.hpp"
#include "pairs/krylov.hpp"
#include "whitening/row_space.hpp"

namespace cancor {
namespace {

/// Z diag(ratio), as products with rows of vectors.
struct Weighted {
  const Reader* reader;
  const double* gains;

  /// The scores (n, rows).
  Matrix<double> times(Arena& arena, const Matrix<double>& rows) const {
    const auto scaled = copied(arena, rows);
    scale_columns(scaled, gains);
    const auto map = transposed_copy(arena, scaled);
    const auto centre = product(arena, reader->state.middle_rows(State::drift, 1), map);
    const auto scores = reader->projected(arena, map);
    for (Index i = 0; i < scores.rows; ++i) add_row(scores, i, -reader->rows.root(i), centre, 0);
    return scores;
  }
  /// For centred scores, to which the columns' drift adds nothing.
  Matrix<double> transposed_times(Arena& arena, const Matrix<double>& scores) const {
    const auto rows = basis_products(arena, *reader, scores);
    scale_columns(rows, gains);
    return rows;
  }
};

/// How many steps cost as much as the direct route; 0 if that leaves too few.
Index affordable_steps(const Problem& problem, Index pairs) {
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

bool solve_by_passes(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
                     double* record) {
  if (options.x.value != infinity || options.y.value != infinity ||
      options.solver != Solver::automatic || problem.sums != nullptr) {
    return false;
  }
  const Index steps = affordable_steps(problem, layout.components);
  if (steps == 0) return false;
  const Scratch scratch(arena);
  std::array<Side<double>, 2> sides;
  std::array<Weighted, 2> values;
  for (const int s : {0, 1}) {
    Reader& reader = problem.sides[s];
    const Columns<double> columns = surveyed_columns(scratch, reader, problem.facts);
    const bool full = is_wide(reader) ? part_shows_full_row_rank(reader, columns)
                                      : part_shows_full_rank(reader, columns);
    if (!full) return false;
    const double rank = is_wide(reader) ? problem.facts.dimension : work_of(columns.varying());
    sides[s] = {columns, {}, {}, rank, infinity, ridge_of(options, s).scale};
    values[s] = {&reader, gains_in_metric(scratch, columns, sides[s].scaled)};
  }
  const auto apply = [&](Arena& room, int side, const Matrix<double>& rows) {
    return values[side].transposed_times(room, values[1 - side].times(room, rows));
  };
  const auto pairs = leading_pairs(scratch, apply, {layout.sides[0].cols, layout.sides[1].cols},
                                   layout.components, steps);
  if (!pairs) return false;

  const auto k = zeros(scratch, layout.components, layout.components);
  for (Index i = 0; i < k.rows; ++i) k(i, i) = pairs->values[i];
  for (const int s : {0, 1}) {
    Side<double>& side = sides[s];
    side.to_weights = s == 0 ? pairs->left : pairs->right;
    const auto scores = values[s].times(scratch, side.to_weights);
    side.to_loadings =
        Weighted{values[s].reader, side.columns.gain}.transposed_times(scratch, scores);
    scale_columns(side.to_weights, ratios_of(scratch, side.columns, side.scaled));
  }
  return !conclude(scratch, sides, k, problem.facts, layout, record);
}

}  // namespace cancor
