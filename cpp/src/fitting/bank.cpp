#include "fitting/bank.hpp"

#include "cancor/error.hpp"
#include "fitting/one_view.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

Rows all_rows(const Table& table) {
  const auto n = static_cast<double>(table.rows);
  return {{table.rows}, nullptr, n, n};
}

/// Moves a factorised side into the memory that its entry owns.
void store(Arena& arena, const WhitenedView<double>& side, Bank::Entry& entry) {
  if (side.refinement.rows > 0) return;  // Too rare to keep room for: the ordinary route serves.
  WhitenedView<double> kept = side;
  kept.columns = entry.side.columns;
  kept.to_weights = entry.side.to_weights;
  kept.to_loadings = entry.side.to_loadings;
  kept.loadings_from_weights = false;
  copy(side.columns.state, kept.columns.state);
  copy(summary_of(side.columns), summary_of(kept.columns));
  for (const auto& [from, to] : {std::pair{side.to_weights, kept.to_weights},
                                 {loadings_map(arena, side), kept.to_loadings}}) {
    copy(from, to);
    fill_zero(to.middle_rows(from.rows, to.rows - from.rows));
  }
  entry.side = kept;
  entry.usable = true;
}

/// Writes scores to `width` columns of the panels from `first` on, with zeros for those they lack.
void store(const Matrix<double>& scores, const Block& panels, Index first, Index width) {
  for (Index j = 0, count = 0; j < width; j += count) {
    const Index offset = (first + j) % lanes;
    count = std::min(lanes - offset, width - j);
    const Index present = std::clamp<Index>(scores.cols - j, 0, count);
    double* target = reinterpret_cast<double*>(&panels(0, (first + j) / lanes)) + offset;
    if (present == lanes) {
      for (Index i = 0; i < panels.rows; ++i) Pack::load(&scores(i, j)).store(target + i * lanes);
      continue;
    }
    for (Index c = 0; c < count; ++c) {
      for (Index i = 0; i < panels.rows; ++i)
        target[i * lanes + c] = c < present ? scores(i, j + c) : 0;
    }
  }
}

}  // namespace

Bank::Bank(Arena& arena, const Tables& tables, Index first, Index count, const Ridge& ridge,
           Index per_group, double later_work)
    : width(width_of(tables)),
      group_size(per_group),
      entries(arena.take<Entry>(count)),
      groups(arena.take<Block>(ceil_div(count, group_size))) {
  Broadcast own;
  own.include(tables.batch_shape, "");
  for (Index i = 0; i < count; ++i) {
    if (i % group_size == 0) {
      const Block group =
          panels(arena, tables.rows, ceil_div(width * std::min(group_size, count - i), lanes));
      std::fill_n(&group(0, group.packs - 1), group.rows, 0.0);
      groups[i / group_size] = group;
    }
    const Reader reader(arena, own.at(tables, first + i), all_rows(tables), "");
    new (&entries[i]) Entry{reader,
                            {columns_from(reader.state, matrix(arena, 3, tables.cols)),
                             matrix(arena, width, width), matrix(arena, width, width), 0, 0},
                            false};
  }
  const double work = work_of(count, tables.rows + 10 * width, tables.cols + lanes, 3 * width + 60);
  parallel_over_problems(count, max(work, min(later_work, parallel_threshold)), [&](Index i) {
    const Scratch scratch;
    Reader& reader = entries[i].reader;
    Matrix<double> scores;
    try {
      reader.guess_shift();
      const WhitenedScores found =
          factorise(scratch, view_products(scratch, reader, sample_size_of(reader.rows), ridge));
      store(scratch, found.side, entries[i]);
      scores = found.scores;
    } catch (const Error&) {
      entries[i].usable = false;
    }
    store(scores, groups[i / group_size], i % group_size * width, width);
  });
}

}  // namespace cancor
