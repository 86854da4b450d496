#include "resampling/shuffling.hpp"

namespace cancor {
namespace {

// Differences from a block's first row make a column that is constant there exactly so. The mean of
// all rows goes back in, with the type's epsilon, since rounding is judged against magnitude.
Table centred_within(Arena& arena, const Table& table, const Selection& rows,
                     const SamplingUnits& blocks) {
  if (table.cols == 0) return table;
  const auto out = matrix(arena, table.rows, table.cols);
  double* epsilons = arena.take<double>(table.cols);
  const Scratch scratch(arena);
  double* values = arena.take<double>(rows.count);
  const auto of_block = matrix(scratch, 3, blocks.count);
  double* firsts = of_block.row(0);
  double* sums = of_block.row(1);
  double* sizes = of_block.row(2);
  for (Index j = 0; j < table.cols; ++j) {
    checkpoint();
    epsilons[j] = epsilon_of(table, j);
    load_column(table, rows, j, values);
    fill_zero(of_block);
    double mean = 0;
    for (Index i = 0; i < rows.count; ++i) {
      const Index block = blocks.of_row[i];
      if (sizes[block]++ == 0) firsts[block] = values[i];
      sums[block] += values[i] - firsts[block];
      mean += values[i] / work_of(rows.count);
    }
    for (Index i = 0; i < rows.count; ++i) {
      const Index block = blocks.of_row[i];
      out(rows.source(i), j) = (values[i] - firsts[block] - sums[block] / sizes[block]) + mean;
    }
  }
  Table centred = table_of(out);
  centred.epsilon = epsilons;
  return centred;
}

}  // namespace

Matrix<double> residuals_of(Arena& arena, const Reader& reader, const Columns<double>& columns) {
  double* gain = zero_vector(arena, columns.size());
  for (Index j = 0; j < columns.size(); ++j)
    gain[j] = indicator(columns.gain[j] > 0) / reader.state(ColumnStats::scale, j);
  const auto out = matrix(arena, reader.rows.count, reader.table.cols);
  reader.standardised(reader.state, gain).load(0, 0, out);
  return out;
}

Observations with_y(Arena& arena, Observations sample, const Matrix<double>& values) {
  const auto table = matrix(arena, sample.sides[1].rows, values.cols);
  for (Index i = 0; i < values.rows; ++i)
    copy(values.middle_rows(i, 1), table.middle_rows(sample.rows.source(i), 1));
  sample.sides[1] = table_of(table);
  return sample;
}

Observations centred_within(Arena& arena, Observations sample, const SamplingUnits& blocks) {
  for (Table* table : {&sample.sides.front(), &sample.sides.back(), &sample.confounds}) {
    *table = centred_within(arena, *table, sample.rows, blocks);
  }
  return sample;
}

}  // namespace cancor
