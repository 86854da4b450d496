#include "models/ridge/refitted.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {
namespace {

constexpr double least_pivot = 1e-10;  // Scores have a length of at most 1.

/// An orthonormal basis of the columns; one that depends on the others gives zeros.
Matrix<double> orthonormal(Arena& arena, const Matrix<double>& values) {
  const auto factor = cholesky(arena, cross_product(arena, values, values), least_pivot);
  return product(arena, values, transposed_copy(arena, factor.inverse));
}

/// Whitened scores S have S'S + penalty = I; fewer rows take their share of the penalty.
Matrix<double> penalty_within(Arena& arena, const Matrix<double>& scores, double share) {
  const auto penalty = identity(arena, scores.cols);
  multiply(penalty, transposed(scores), scores, {Update::subtract});
  for (Index j = 0; j < scores.cols; ++j) scale_row(penalty, j, share);
  return penalty;
}

/// from - a' b
Matrix<double> less(Arena& arena, const Matrix<double>& from, const Matrix<double>& a,
                    const Matrix<double>& b) {
  const auto out = copied(arena, from);
  if (a.rows > 0) multiply(out, transposed(a), b, {Update::subtract});
  return out;
}

}  // namespace

Refitted::Refitted(Arena& arena, const Variates& variates, const Matrix<double>& removed,
                   const Pairings& pairings)
    : pairings_(pairings), to_correlation_(variates.to_correlation), y_(variates.scores[1]) {
  const Selection rows = pairings.x_rows();
  auto x = take_centred(arena, variates.scores[0], rows.index);
  removed_ = matrix(arena, rows.count, 0);
  if (removed.rows > 0) {
    const auto all = transposed_copy(arena, removed);
    y_ = residuals(arena, y_, orthonormal(arena, all));
    removed_ = orthonormal(arena, take_centred(arena, all, rows.index));
    x = residuals(arena, x, removed_);
    if (pairings.are_shifts()) moving_ = all;
  }
  const double share = work_of(rows.count) / work_of(y_.rows);
  const auto x_gram = penalty_within(arena, variates.scores[0], share);
  multiply(x_gram, transposed(x), x, {Update::add});
  x_ = product(arena, x, transposed_copy(arena, cholesky(arena, x_gram, least_pivot).inverse));
  y_penalty_ = penalty_within(arena, variates.scores[1], share);
  y_unmoved_ = take_centred(arena, y_, rows.index);
  unmoved_ = products_of(arena, y_unmoved_);
  compare(unmoved_, {}, {}, observed_.data());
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

Refitted::Products Refitted::products_of(Arena& arena, const Matrix<double>& y) const {
  Products out{matrix(arena, removed_.cols, y.cols), {}, cross_product(arena, y, x_)};
  if (removed_.cols > 0) multiply(out.with_removed, transposed(removed_), y);
  out.gram = less(arena, y_penalty_, out.with_removed, out.with_removed);
  multiply(out.gram, transposed(y), y, {Update::add});
  return out;
}

void Refitted::compare(const Products& y, const Matrix<double>& y_lost, const Lost& x,
                       double* out) const {
  const Scratch scratch;
  const auto whitener =
      cholesky(scratch, less(scratch, y.gram, y_lost, y_lost), least_pivot).inverse;
  auto c = product(scratch, whitener, less(scratch, y.with_x, y_lost, x.coordinates),
                   {.left = Part::lower});
  if (y_lost.rows > 0) c = product(scratch, c, x.whitener, {.right = Part::upper});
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
  const Products moved = products_of(scratch, y);
  if (moving_.cols == 0) return compare(moved, {}, {}, out);

  // A shifted Y has lost the shifted directions too, and a series has few slow ones. So the shift
  // is weighed against the observed rows with the same directions removed from everything.
  const auto all = take_centred(scratch, moving_, rows);
  const auto shifted = orthonormal(scratch, residuals(scratch, all, removed_));
  Lost x{cross_product(scratch, shifted, x_), {}};
  const auto x_gram = less(scratch, identity(scratch, x_.cols), x.coordinates, x.coordinates);
  x.whitener = transposed_copy(scratch, cholesky(scratch, x_gram, least_pivot).inverse);
  std::array<double, 2> alike{};
  compare(unmoved_, cross_product(scratch, shifted, y_unmoved_), x, alike.data());
  compare(moved, cross_product(scratch, shifted, y), x, out);
  for (const int i : {0, 1}) {
    if (const double ratio = observed_[i] / alike[i]; std::isnormal(ratio)) out[i] *= ratio;
  }
}

}  // namespace cancor
