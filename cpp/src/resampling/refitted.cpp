#include "resampling/refitted.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {
namespace {

constexpr double least_pivot = 1e-10;  // Scores have a length of at most 1.

/// An orthonormal basis of the columns; one that depends on the others gives zeros.
Matrix<double> orthonormal(Arena& arena, const Matrix<double>& values) {
  const auto factor = cholesky(arena, cross_product(arena, values, values), least_pivot);
  return product(arena, values, transposed_copy(arena, factor.inverse));
}

}  // namespace

Refitted::Refitted(Arena& arena, const Variates& variates, const Matrix<double>& removed,
                   const Pairings& pairings)
    : pairings_(pairings), to_correlation_(variates.to_correlation), y_(variates.scores[1]) {
  const Selection rows = pairings.x_rows();
  for (const int s : {0, 1}) {
    // Whitened scores S have S'S + penalty = I; fewer rows take their share of it.
    const Matrix<double>& scores = variates.scores[s];
    penalties_[s] = identity(arena, scores.cols);
    multiply(penalties_[s], transposed(scores), scores, {Update::subtract});
    for (Index j = 0; j < scores.cols; ++j) {
      scale_row(penalties_[s], j, work_of(rows.count) / work_of(scores.rows));
    }
  }
  x_rest_ = take_centred(arena, variates.scores[0], rows.index);
  if (removed.rows > 0) {
    const auto all = transposed_copy(arena, removed);
    y_ = residuals(arena, y_, orthonormal(arena, all));
    removed_ = orthonormal(arena, take_centred(arena, all, rows.index));
    x_rest_ = residuals(arena, x_rest_, removed_);
    if (pairings.are_shifts()) moving_ = all;
  }
  x_ = whitened_x(arena, x_rest_);
  y_unmoved_ = take_centred(arena, y_, rows.index);
  compare(x_, y_unmoved_, observed_.data());
}

Matrix<double> Refitted::whitened_x(Arena& arena, const Matrix<double>& values) const {
  return product(arena, values, transposed_copy(arena, whitener(arena, values, 0)));
}

double Refitted::dimension() const {
  const double spent = removed_.cols > 0 ? std::round(sum_of_squares(removed_)) : 0;
  return work_of(x_.rows - std::ssize(pairings_.run_ends())) - (moving_.cols > 0 ? 2 : 1) * spent;
}

Matrix<double> Refitted::take_centred(Arena& arena, const Matrix<double>& values,
                                      const Index* rows) const {
  const auto out = take_rows(arena, values, {pairings_.x_rows().count, rows});
  const auto sum = matrix(arena, 1, values.cols);
  Index first = 0;
  for (const Index end : pairings_.run_ends()) {
    fill_zero(sum);
    for (Index i = first; i < end; ++i) add_row(sum, 0, 1.0, out, i);
    const double share = -1 / work_of(end - first);
    for (; first < end; ++first) add_row(out, first, share, sum, 0);
  }
  return out;
}

Matrix<double> Refitted::whitener(Arena& arena, const Matrix<double>& values, int side) const {
  const auto gram = copied(arena, penalties_[side]);
  multiply(gram, transposed(values), values, {Update::add});
  if (removed_.cols > 0) {
    const auto explained = cross_product(arena, removed_, values);
    multiply(gram, transposed(explained), explained, {Update::subtract});
  }
  return cholesky(arena, gram, least_pivot).inverse;
}

void Refitted::compare(const Matrix<double>& x, const Matrix<double>& y, double* out) const {
  const Scratch scratch;
  const auto c = product(scratch, whitener(scratch, y, 1), cross_product(scratch, y, x),
                         {.left = Part::lower});
  test_product(c.cols > c.rows ? transposed_copy(scratch, c) : c, to_correlation_, out);
}

void Refitted::test(Index pairing, double* out) const {
  if (pairing == 0) {
    std::ranges::copy(observed_, out);
    return;
  }
  const Scratch scratch;
  const Index* rows = pairings_.y_rows(scratch, pairing);
  const auto y = take_centred(scratch, y_, rows);
  if (moving_.cols == 0) {
    compare(x_, y, out);
    return;
  }
  // A shifted Y has lost the shifted directions too, and a series has few slow ones. So the shift
  // is weighed against the observed rows with the same directions removed from everything.
  const auto shifted =
      orthonormal(scratch, residuals(scratch, take_centred(scratch, moving_, rows), removed_));
  const auto x = whitened_x(scratch, residuals(scratch, x_rest_, shifted));
  std::array<double, 2> alike{};
  compare(x, residuals(scratch, y_unmoved_, shifted), alike.data());
  compare(x, residuals(scratch, y, shifted), out);
  for (const int i : {0, 1}) {
    if (const double ratio = observed_[i] / alike[i]; std::isnormal(ratio)) out[i] *= ratio;
  }
}

}  // namespace cancor
