#include "pairs/degeneracy.hpp"

#include <string_view>
#include <unordered_set>

#include "cancor/error.hpp"
#include "data/sample.hpp"
#include "pairs/canonical_pairs.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

constexpr const char* remedy =
    "penalise both sides, for example with reg=\"auto\", or use more rows or fewer columns";

std::string ranks_text(const std::array<double, 2>& ranks) {
  return message("X has rank ", ranks[0], " and Y has rank ", ranks[1]);
}

/// The distinct rows of both sides together, counted no further than `enough`.
double distinct_rows(const std::array<const Reader*, 2>& readers, double enough) {
  const Scratch scratch;
  const Selection& rows = readers[0]->rows;
  const Index start = round_up(readers[0]->table.cols, lanes);
  const auto values = zeros(scratch, 1, start + readers[1]->table.cols);
  std::unordered_set<std::size_t> seen;
  for (Index i = 0; i < rows.count && work_of(seen.size()) < enough; ++i) {
    for (const int s : {0, 1}) {
      const Table& table = readers[s]->table;
      load_values(table, rows, i, 0, values.block(0, s * start, 1, table.cols));
    }
    const std::string_view bytes(reinterpret_cast<const char*>(values.data),
                                 values.cols * sizeof(double));
    seen.insert(std::hash<std::string_view>{}(bytes));
    if (i % 4096 == 0) checkpoint();
  }
  return work_of(seen.size());
}

/// Whether the correlations of 1 have another cause than the lack of rows: above all, columns that
/// both sides hold. The loadings of such a column on those pairs have length 1, and are the same in
/// both sides.
bool ones_are_explained(const std::array<WhitenedView<double>, 2>& sides, const Matrix<double>& k,
                        SampleSize<double> sample_size) {
  const Scratch scratch;
  const auto count = static_cast<Index>(min(sides[0].rank, sides[1].rank));
  const Layout layout(sides[0].columns.size(), sides[1].columns.size(), count);
  double* record = scratch->take<double>(layout.size);
  sample_size.dimension = infinity;
  write_pairs(scratch, sides, k, sample_size, layout, record);
  double* is_one = zero_vector(scratch, count);
  for (Index c = 0; c < count; ++c) {
    is_one[c] = indicator(record[layout.correlations + c] >= least_one(sides));
  }
  const double ones = dot(is_one, is_one, count);
  // One unpenalised side that fills the space of the rows forces every pair.
  if (sides[0].reg + sides[1].reg > 0 && ones < work_of(count)) return true;
  const auto loadings = [&](int s) {
    const auto all =
        padded(scratch, record + layout.sides[s].loadings, layout.sides[s].cols, count);
    scale_columns(all, is_one);
    return all;
  };
  const auto x = loadings(0);
  const auto y = loadings(1);
  Index found = 0;  // The first rows of x become an orthonormal basis of the shared columns.
  for (Index j = 0; j < x.rows; ++j) {
    if (dot(x.row(j), x.row(j), count) < nearly_one) continue;
    bool shared = false;
    for (Index i = 0; i < y.rows && !shared; ++i)
      shared = abs(dot(x.row(j), y.row(i), count)) > nearly_one;
    checkpoint();
    if (!shared) continue;
    for (Index i = 0; i < found; ++i) add_row(x, j, -dot(x.row(j), x.row(i), count), x, i);
    const double scale = inverse_root(dot(x.row(j), x.row(j), count), 1e-20);
    scale_row(x, j, scale);
    copy(x.middle_rows(j, 1), x.middle_rows(found, 1));
    found += scale > 0;
  }
  return work_of(found) >= ones;
}

}  // namespace

void require_solvable(const std::array<double, 2>& ranks, const std::array<double, 2>& regs,
                      double dimension) {
  if (solvable(ranks, regs, dimension)) return;
  for (const int side : {0, 1}) {
    if (ranks[side] > 0) continue;
    throw Error(
        message("every column of ", side_names[side],
                " is constant (or explained by the confounds), so it correlates with nothing; "
                "give it a column that varies"));
  }
  throw DegenerateError(
      message(ranks_text(ranks), ", but the rows leave only ", dimension,
              " degrees of freedom, so correlations of 1 are forced whatever the data; ", remedy));
}

void require_enough_rows(const std::array<WhitenedView<double>, 2>& sides, const Matrix<double>& k,
                         const SampleSize<double>& sample_size) {
  if (sample_size.dimension == infinity) return;
  const std::array ranks{sides[0].rank, sides[1].rank};
  const std::array regs{sides[0].reg, sides[1].reg};
  const double unpenalised =
      indicator(regs[0] == 0) * ranks[0] + indicator(regs[1] == 0) * ranks[1];
  double rows = sample_size.dimension + 1;
  if (sides[0].reader != nullptr && sides[1].reader != nullptr) {
    rows = work_of(sides[0].reader->rows.count);
    const double spent = rows - sample_size.dimension;  // On the mean and the confounds.
    const double distinct =
        distinct_rows({sides[0].reader, sides[1].reader}, unpenalised + spent + 1);
    if (!solvable(ranks, regs, distinct - spent)) {
      throw DegenerateError(message(
          ranks_text(ranks), ", but only ", distinct, " of the ", rows,
          " rows are distinct, so correlations of 1 are forced whatever the data; ", remedy));
    }
  }
  if (2 * unpenalised <= rows || ones_are_explained(sides, k, sample_size)) return;
  throw DegenerateError(message(
      ranks_text(ranks), ", and a correlation is 1 that no shared column explains. The ", rows,
      " rows seem to leave too few degrees of freedom, as they do when they repeat or when monthly "
      "or group means have been removed, and correlations of 1 are then forced whatever the data; ",
      remedy));
}

}  // namespace cancor
