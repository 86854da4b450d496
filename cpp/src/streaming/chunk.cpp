#include "streaming/chunk.hpp"

#include "data/side_by_side.hpp"
#include "linalg/cholesky.hpp"
#include "stages/whiten.hpp"

namespace cancor {
namespace {

/// A triangular factor of a chunk from its sums of products, for sides that are well-conditioned
/// but for directions that prove to be null, as with one-hot columns. Its columns have length 1.
bool factor_from_sums(const Covariances<double>& sums, const BothColumns& columns,
                      const std::array<Reader, 2>& readers, const Matrix<double>& factor) {
  const Scratch scratch;
  std::array<Side<double>, 2> sides;
  for (const int s : {0, 1}) {
    const auto [side, nulls, doubtful] = whiten(scratch, sums.within[s], columns[s], 0.0, true,
                                                accurate_limit / 10 / sums.facts.error_growth);
    if (doubtful || (nulls.rows > 0 && !are_noise(readers[s], columns[s], nulls))) return false;
    sides[s] = side;
  }
  const auto k = whitened_cross(scratch, sums.between, sides[0].to_weights, Part::full,
                                sides[1].to_weights, Part::full);
  const auto rest = zeros(scratch, k.cols, k.cols);
  for (Index j = 0; j < k.cols; ++j) rest(j, j) = 1;
  multiply(rest, transposed(k), k, {.update = Update::subtract, .result = Part::upper});
  if (!has_all_pivots(cholesky(scratch, rest, 0).upper)) return false;
  const Index start = round_up(k.rows, lanes);
  fill_zero(factor);
  copy(sides[0].to_loadings, factor);
  multiply(factor.block(0, start, k.rows, k.cols), k, sides[1].to_loadings, {.right = Part::upper});
  multiply(factor.block(start, start, k.cols, k.cols), rest, sides[1].to_loadings,
           {.left = Part::upper, .right = Part::upper});
  return true;
}

}  // namespace

Matrix<double> chunk_as_rows(Arena& arena, const Covariances<double>& sums,
                             const std::array<Reader, 2>& readers, const double* gains) {
  const Index start = round_up(readers[0].table.cols, lanes);
  const Index width = start + readers[1].table.cols;
  const Index count = readers[0].rows.count;
  const std::array centred{readers[0].standardised(sums.states[0], gains),
                           readers[1].standardised(sums.states[1], gains + start)};
  const SideBySide both(centred[0], &centred[1]);
  const auto rows = matrix(arena, std::min(count, width), width);
  if (count < width) {
    both(0, 0, rows);
    return rows;
  }
  const BothColumns columns = correlate(arena, sums);
  double* lengths = zero_vector(arena, width);
  bool faithful = count >= 4 * width;  // It must not lose a column that varies by a few eps.
  for (const int s : {0, 1}) {
    for (Index j = 0; j < columns[s].size(); ++j) {
      if (columns[s].gain[j] > 0) {
        lengths[s * start + j] = gains[s * start + j] / columns[s].gain[j];
      }
      faithful &= columns[s].gain[j] > 0 || sums.states[s](State::square, j) == 0;
    }
  }
  if (!faithful || !factor_from_sums(sums, columns, readers, rows)) {
    return triangular_factor(arena, both.stream()).block(0, 0, width, width);
  }
  scale_columns(rows, lengths);
  return rows;
}

}  // namespace cancor
