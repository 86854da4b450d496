// With C(i, j) the sum over a run of rows t of a(t - i)' b(t - j), C(i + 1, j + 1) is C(i, j) with
// one row added before the run and its last taken away. So only the first row and column of blocks
// are summed over the rows.
#include "data/lagged.hpp"

#include <vector>

#include "linalg/correlation.hpp"

namespace cancor {
namespace {

using Run = std::pair<Index, Index>;
constexpr std::array<Index, 1> no_lag{0};

/// A side as a base table and its lags.
struct Series {
  explicit Series(const Reader& side) : reader(&side), base(side.table), lags(no_lag) {
    if (const auto* lagged = view_behind<Lagged>(side.table)) {
      base = lagged->base;
      lags = lagged->lags;
      in_order = lagged->succession.rows == nullptr;
    }
    least = std::ranges::min(lags);
    span = std::ranges::max(lags) - least + 1;
  }

  /// The columns of a lag, counted from the least; -1 if it is not wanted.
  Index column_of(Index lag) const {
    const auto found = std::ranges::find(lags, least + lag);
    return found == lags.end() ? -1 : (found - lags.begin()) * base.cols;
  }
  /// Scaled and shifted rows from `row` - least on.
  void load(Index row, const Matrix<double>& out) const {
    load_block(base, {base.rows}, row - least, 0, reader->state.pack_row(ColumnStats::scale),
               reader->state.pack_row(ColumnStats::shift), out);
    for (Index i = 0; i < out.rows; ++i)
      std::fill(&out(i, out.cols), &out(i, round_up(out.cols, lanes)), 0.0);
  }
  /// Gives every lag the first one's scale and shift, unless they have been settled otherwise.
  bool share_shift() const {
    for (const auto row : {ColumnStats::scale, ColumnStats::shift}) {
      double* values = reader->state.row(row);
      for (Index j = base.cols; j < reader->table.cols; ++j) {
        if (values[j] != values[j - base.cols] && reader->settled) return false;
        values[j] = values[j - base.cols];
      }
    }
    return true;
  }

  const Reader* reader;
  Table base;
  std::span<const Index> lags;
  bool in_order = true;
  Index least;
  Index span;
};

std::vector<Run> runs_of(const Selection& rows) {
  std::vector<Run> runs;
  for (Index i = 0; i < rows.count; ++i) {
    if (runs.empty() || runs.back().second != rows.source(i))
      runs.emplace_back(rows.source(i), rows.source(i));
    ++runs.back().second;
  }
  return runs;
}

/// For each lag from 0 on, the row before each run and then the last row of each, times a sign.
Matrix<double> edges_of(Arena& arena, const Series& series, const std::vector<Run>& runs,
                        double sign) {
  const Index count = std::ssize(runs);
  const auto out = matrix(arena, 2 * count * series.span, series.base.cols);
  for (Index lag = 0; lag + 1 < series.span; ++lag) {
    for (Index r = 0, i = 2 * count * lag; r < count; ++r, ++i) {
      series.load(runs[r].first - 1 - lag, out.middle_rows(i, 1));
      series.load(runs[r].second - 1 - lag, out.middle_rows(i + count, 1));
      scale_row(out, i + count, sign);
    }
  }
  return out;
}

}  // namespace

void Lagged::read(const Selection& rows, Index first_row, Index first_col,
                  const Matrix<double>& out) const {
  const Scratch scratch;
  Index* earlier = scratch->take<Index>(out.rows);
  for (Index j = 0, count = 0; j < out.cols; j += count) {
    const Index lag = lags[(first_col + j) / base.cols];
    const Index column = (first_col + j) % base.cols;
    count = std::min(base.cols - column, out.cols - j);
    for (Index i = 0; i < out.rows; ++i) {
      const Index row = rows.source(first_row + i);
      earlier[i] = succession.rows == nullptr ? row - lag
                                              : succession.rows[succession.place_of_row[row] - lag];
    }
    read_part(base, {out.rows, earlier}, 0, column, out.block(0, j, out.rows, count));
  }
}

std::optional<Gram> lagged_gram(Arena& arena, const Reader& first, const Reader* second,
                                const Bases& bases) {
  if (first.table.type != Type::computed &&
      (second == nullptr || second->table.type != Type::computed))
    return std::nullopt;
  std::vector<Series> sides{Series(first)};
  if (second != nullptr) sides.emplace_back(*second);
  const std::vector<Run> runs = runs_of(first.rows);
  const Index ends = 2 * std::ssize(runs);
  Index most_lags = 0;
  for (const Series& side : sides) {
    most_lags = std::max(most_lags, std::ssize(side.lags));
    const bool suits = side.reader->is_plain() && side.in_order &&
                       side.span <= 8 * std::ssize(side.lags) && side.span <= 512;
    if (!suits || 2 * ends * side.span > first.rows.count) return std::nullopt;
  }
  if (any(bases) || most_lags < 4 || !std::ranges::all_of(sides, &Series::share_shift))
    return std::nullopt;

  // The present rows are both sides at their least lags, with a column of ones for the totals.
  const std::array<Index, 2> starts{0, round_up(first.table.cols, lanes)};
  const Index size = starts[1] + (second == nullptr ? 0 : round_up(second->table.cols, lanes));
  const Gram out{zeros(arena, size, size), zeros(arena, total_count, size),
                 SummingError(first.rows.count, block_rows, 8)};
  const Scratch scratch(arena);
  const std::array<Index, 2> places{0, round_up(sides[0].base.cols, lanes)};
  const Index ones = places[sides.size() - 1] + sides.back().base.cols;
  const auto present = [&](Index row, const Matrix<double>& rows) {
    for (std::size_t s = 0; s < sides.size(); ++s)
      sides[s].load(row, rows.block(0, places[s], rows.rows, sides[s].base.cols));
    as_array(rows).col(ones) = 1;
  };
  for (std::size_t b = 0; b < sides.size(); ++b) {
    const Series& later = sides[b];
    const Index q = later.base.cols;
    const auto past = [&](Index row, const Matrix<double>& rows) { later.load(row, rows); };
    const auto products = correlate_lags(scratch, runs, {ones + 1, present}, {q, past}, later.span);
    const auto of_lag = [&](Index lag, Index row, Index count) {
      return products.middle_rows(lag * (ones + 1) + row, count);
    };
    const auto signed_edges = edges_of(scratch, later, runs, -1);
    for (std::size_t a = 0; a < sides.size(); ++a) {
      const Series& earlier = sides[a];
      const auto edges = edges_of(scratch, earlier, runs, 1);
      parallel_for(later.span, work_of(later.span, earlier.span, earlier.base.cols, q, 40),
                   [&](Index offset) {
                     if (offset == 0 && a > b) return;  // The other order has it.
                     const auto block = of_lag(offset, places[a], earlier.base.cols);
                     for (Index i = 0, j = offset; i < earlier.span && j < later.span; ++i, ++j) {
                       if (i > 0)
                         multiply(block, transposed(edges.middle_rows((i - 1) * ends, ends)),
                                  signed_edges.middle_rows((j - 1) * ends, ends), {Update::add});
                       if (earlier.column_of(i) < 0 || later.column_of(j) < 0) continue;
                       const Index row = starts[a] + earlier.column_of(i);
                       const Index col = starts[b] + later.column_of(j);
                       as_array(out.products).block(col, row, q, block.rows) =
                           as_array(block).transpose();
                       as_array(out.products).block(row, col, block.rows, q) = as_array(block);
                     }
                   });
    }
    // Rounding goes with the largest of a column's lags, and hides whether one has only zeros.
    const RowVector squares = as_array(out.products)
                                  .matrix()
                                  .diagonal()
                                  .segment(starts[b], later.reader->table.cols)
                                  .transpose();
    const auto by_lag =
        as_array(Matrix<double>{const_cast<double*>(squares.data()), std::ssize(later.lags), q, q});
    if (!(by_lag.colwise().maxCoeff() <= 4 * by_lag.colwise().minCoeff()).all() ||
        !squares.allFinite())
      return std::nullopt;
    for (Index j = 0; j < q; ++j) {
      if (squares[j] > 0) continue;
      double* values = scratch->take<double>(first.rows.count);
      load_column(later.reader->table, first.rows, j, values);
      if (!(as_vector(values, first.rows.count) == values[0]).all()) return std::nullopt;
    }
    as_vector(&out.totals(column_bits, starts[b]), squares.size()) = squares;
    for (Index lag = 0; lag < later.span; ++lag) {
      if (later.column_of(lag) >= 0)
        std::copy_n(of_lag(lag, ones, 1).data, q,
                    &out.totals(column_sums, starts[b] + later.column_of(lag)));
    }
  }
  return out;
}

}  // namespace cancor
