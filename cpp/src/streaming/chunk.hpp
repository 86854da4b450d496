// The rows of one update, in the forms that a summary can take them in.
#pragma once

#include "streaming/scatter.hpp"
#include "summary/covariances.hpp"

namespace cancor {

class Chunk {
 public:
  /// Measures the rows in the bases, which are for the data's own units, unless the values are too
  /// large or small for that.
  Chunk(Arena& arena, const std::array<Reader, 2>& readers, const Bases& bases);

  /// For each column of a summary, the exponent of a power of two above its size; -inf for zeros.
  double* exponents(Arena& arena) const;
  Scatter scatter(Arena& arena, const Frame& frame) const;
  /// Measures the rows again.
  Scatter scatter_in(Arena& arena, const Bases& bases, const Frame& frame);
  /// Centred rows with the same scatter: triangular, unless there are fewer of them than columns.
  RowSummary rows(Arena& arena, const Frame& frame) const;

 private:
  /// The mean in a frame, and the factors that take loaded values there.
  RowSummary with_mean(Arena& arena, const Frame& frame, double* gains) const;

  std::array<Reader, 2> readers_;
  Covariances<double> sums_;
  Bases bases_;
  std::array<Matrix<double>, 2> states_;  // Of the columns themselves; the squares are rough.
};

}  // namespace cancor
