#include "stages/triangular.hpp"

namespace cancor {
namespace {

/// X with R X = I, by back substitution, which keeps that residual small. Rows without a pivot,
/// those of constant columns, stay zero.
Matrix<double> inverse_of(Arena& arena, const Matrix<double>& upper) {
  constexpr Index band = 32;
  const Index size = upper.rows;
  const auto inverse = zeros(arena, size, size);
  for (Index first = (size - 1) / band * band; first >= 0; first -= band) {
    const Index end = std::min(size, first + band);
    if (end < size) {
      multiply(inverse.block(first, end, band, size - end),
               upper.block(first, end, band, size - end),
               inverse.block(end, end, size - end, size - end),
               {.update = Update::subtract, .right = Part::upper});
    }
    const auto rows = inverse.block(0, first, size, size - first);
    for (Index i = end - 1; i >= first; --i) {
      inverse(i, i) = 1;
      multiply(rows.middle_rows(i, 1), upper.block(i, i + 1, 1, end - i - 1),
               rows.middle_rows(i + 1, end - i - 1), {Update::subtract});
      scale_row(rows, i, upper(i, i) == 0 ? 0 : 1 / upper(i, i));
    }
  }
  return inverse;
}

}  // namespace

std::optional<Triangular> whiten_triangular(Arena& arena, const Matrix<double>& upper,
                                            const Columns<double>& columns, double reg,
                                            bool scaled) {
  const Index size = columns.size();
  double rank = 0;
  for (Index j = 0; j < size; ++j) {
    if (columns.gain[j] > 0 && !(abs(upper(j, j)) > arithmetic_noise)) return std::nullopt;
    if (columns.gain[j] == 0 && dot(upper.row(j), upper.row(j), size) > 0) return std::nullopt;
    rank += indicator(columns.gain[j] > 0);
  }
  auto map = inverse_of(arena, upper);
  double* diagonal = zero_vector(arena, size);
  for (Index j = 0; j < size; ++j) diagonal[j] = dot(map.row(j), map.row(j), size);
  if (!clear_of_noise(columns, diagonal, infinity)) return std::nullopt;
  if (reg == 0) {
    return Triangular{{columns, transposed_copy(arena, map), upper, rank, reg, scaled, true}, map};
  }

  // The penalty is more rows, one for each column.
  const auto penalty = penalty_of(reg, scaled, columns.std, size);
  const auto penalised = copied(arena, upper);
  const auto added = zeros(arena, size, size);
  for (Index j = 0; j < size; ++j) {
    scale_row(penalised, j, sqrt(penalty.keep));
    added(j, j) = sqrt(penalty.on_column(columns.std[j]));
  }
  append_rows(penalised, added, Part::upper);
  map = inverse_of(arena, penalised);
  const auto scores = product(arena, upper, map, {.left = Part::upper, .right = Part::upper});
  const auto to_loadings =
      cross_product(arena, scores, upper, {.left = Part::lower, .right = Part::upper});
  // These loadings err by eps whatever their size, which only pairs of tiny variance notice.
  return Triangular{{columns, transposed_copy(arena, map), to_loadings, rank, reg, scaled, true,
                     4 * accurate_limit},
                    map};
}

}  // namespace cancor
