#include "fitting/bank.hpp"

#include "cancor/error.hpp"
#include "fitting/side.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

Rows all_rows(const Table& table) {
  const auto n = static_cast<double>(table.rows);
  return {{table.rows}, nullptr, n, n};
}

/// Moves a factorised side into the memory that its entry owns.
void store(Arena& arena, const Side<double>& side, Bank::Entry& entry) {
  if (side.refinement.rows > 0) return;  // Too rare to keep room for: the ordinary route serves.
  Side<double> kept = side;
  kept.columns = entry.side.columns;
  kept.to_weights = entry.side.to_weights;
  kept.to_loadings = entry.side.to_loadings;
  kept.loadings_from_weights = false;
  copy(side.columns.state, kept.columns.state);
  copy(summary_of(side.columns), summary_of(kept.columns));
  for (const auto& [from, to] :
       {std::pair{side.to_weights, kept.to_weights}, {loadings_map(arena, side), kept.to_loadings}}) {
    copy(from, to);
    fill_zero(to.middle_rows(from.rows, to.rows - from.rows));
  }
  entry.side = kept;
  entry.usable = true;
}

}  // namespace

Bank::Bank(Arena& arena, const Tables& tables, Index first, Index count, const Ridge& ridge)
    : width(std::min(tables.cols, tables.rows)),
      group_size(group_size_for(width)),
      entries(arena.take<Entry>(count)),
      groups(arena.take<Matrix<double>>(ceil_div(count, group_size))) {
  Broadcast own;
  own.include(tables.batch_shape, "");
  for (Index i = 0; i < count; ++i) {
    if (i % group_size == 0) {
      groups[i / group_size] = matrix(arena, tables.rows, width * std::min(group_size, count - i));
    }
    const Reader reader(arena, own.at(tables, first + i), all_rows(tables), "");
    new (&entries[i]) Entry{reader,
                            {columns_from(reader.state, matrix(arena, 3, tables.cols)),
                             matrix(arena, width, width), matrix(arena, width, width), 0, 0},
                            false};
  }
  const double work = work_of(count, tables.rows + 10 * width, tables.cols + lanes, 3 * width + 60);
  parallel_over_problems(ceil_div(count, group_size), work, [&](Index group) {
    for (Index i = group * group_size; i < std::min(count, (group + 1) * group_size); ++i) {
      const Scratch scratch;
      Reader& reader = entries[i].reader;
      const auto place = groups[group].block(0, i % group_size * width, tables.rows, width);
      Index filled = 0;
      try {
        reader.guess_shift();
        const auto [side, scores] =
            factorise(scratch, examine(scratch, reader, facts_of(reader.rows), ridge),
                      false, place);
        store(scratch, side, entries[i]);
        if (scores.data != place.data) copy_exactly(scores, place);
        filled = scores.cols;
      } catch (const Error&) {
        entries[i].usable = false;
      }
      for (Index r = 0; filled < width && r < place.rows; ++r) {
        std::fill(&place(r, filled), &place(r, width), 0.0);
      }
    }
  });
}

}  // namespace cancor
