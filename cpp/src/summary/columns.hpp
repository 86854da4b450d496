// Each column's scale and rounding noise, and whether it is constant.
#pragma once

#include "data/reader.hpp"

namespace cancor {

/// The scalars of a problem.
template <class T>
struct SampleSize {
  T mass;          ///< The sum of the weights that went into the squares.
  T divisor;       ///< Turns a sum of squares into a variance.
  T n_samples;     ///< As reported.
  T test_samples;  ///< As reported.
  T dimension;     ///< Of the space that the centred columns lie in.
  T error_growth;  ///< The rounding error of the sums, relative to a typical one.
  std::array<T, 2> reg;
  T rows_dropped;
};

SampleSize<double> sample_size_of(const Rows& rows);

/// Stages work on columns of unit length, Z = centred values * gain.
template <class T>
struct Columns {
  Matrix<T> state;
  T* gain;   ///< 0 for a constant column.
  T* std;    ///< In the data's units; 0 for a constant column.
  T* noise;  ///< The length of a column's rounding error, relative to its own, times 3.5 to 7.

  Index size() const { return state.cols; }
  Index varying() const
    requires(!in_lanes<T>)
  {
    return std::count_if(gain, gain + size(), [](double value) { return value > 0; });
  }
};

using BothColumns = std::array<Columns<double>, 2>;

/// The vectors of `Columns` as the rows of one matrix, and back.
inline Matrix<double> summary_of(const Columns<double>& columns) {
  return {columns.gain, 3, columns.size(), columns.std - columns.gain};
}

template <class T>
Columns<T> columns_from(const Matrix<T>& state, const Matrix<T>& summary) {
  return {state, summary.row(0), summary.row(1), summary.row(2)};
}

template <class T>
Columns<T> describe(Arena& arena, const Matrix<T>& state, const SampleSize<T>& sample_size);

inline bool is_wide(const Reader& reader) { return reader.table.cols >= reader.rows.count; }

/// Describes the columns, from a pass that forms no products.
inline Columns<double> surveyed_columns(Arena& arena, Reader& reader,
                                        const SampleSize<double>& sample_size) {
  if (reader.settled && !is_wide(reader)) reader.survey();  // Confounds may have gone since it was.
  reader.settle();
  reader.verify_rounding();
  return describe(arena, reader.state, sample_size);
}

inline double mean_of(const Matrix<double>& state, Index j) {
  return (state(ColumnStats::shift, j) +
          (state(ColumnStats::offset, j) + state(ColumnStats::drift, j))) /
         state(ColumnStats::scale, j);
}

inline Reader standardised(const Reader& reader, const Columns<double>& columns) {
  return reader.standardised(columns.state, columns.gain);
}

}  // namespace cancor
