#include "models/ridge/stepwise.hpp"

#include "fitting/lanes.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "pairs/pairs.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// The vectors, followed by a basis of what they leave of their space.
Matrix<double> completed(Arena& arena, const Matrix<double>& vectors) {
  const Index size = vectors.rows;
  const auto rows = matrix(arena, size, size);
  transpose(vectors, rows.top(vectors.cols));
  complete_rows(rows, vectors.cols);
  return transposed_copy(arena, rows);
}

/// x' y[order], with no more columns than rows.
Matrix<double> permuted_product(Arena& arena, const Variates& variates, const Index* order) {
  const auto& [x, y] = variates.scores;
  const auto out = matrix(arena, x.cols, y.cols);
  for (Index first = 0; first < x.rows; first += block_rows) {
    const Scratch scratch(arena);
    const Index count = std::min(block_rows, x.rows - first);
    multiply(out, transposed(x.middle_rows(first, count)),
             take_rows(scratch, y, {count, order + first}),
             {first == 0 ? Update::assign : Update::add});
    if (first % (256 * block_rows) == 255 * block_rows) checkpoint();
  }
  return out.cols > out.rows ? transposed_copy(arena, out) : out;
}

/// Sets out[j] = -ln det(I - C_j' C_j), where C_j is C less its first j rows and columns, and
/// out[steps] to the largest singular value of C, if that is wanted.
///
/// That determinant is the one of [I C_j; C_j' I]. With the variates in reverse order these are
/// the leading minors of a single matrix, so one Cholesky factorisation gives every step.
template <class T>
void stepwise_statistics(const Matrix<T>& c, Index steps, bool with_largest, T* out) {
  const Scratch scratch;
  const auto untested = c.middle_rows(steps, c.rows - steps);
  const auto square = cross_product(scratch, untested, untested, {.result = Part::lower});
  const Index size = c.cols + steps;
  const auto place = [&](Index j) { return j < steps ? size - 1 - 2 * j : c.cols - 1 - j; };
  const auto joint = zeros<T>(scratch, size, size);
  for (Index i = 0; i < c.cols; ++i) {
    for (Index j = 0; j <= i; ++j) {
      joint(place(i), place(j)) = joint(place(j), place(i)) = -square(i, j);
    }
    for (Index j = 0; j < steps; ++j) {
      joint(place(i), place(j) - 1) = joint(place(j) - 1, place(i)) = c(j, i);
    }
  }
  for (Index i = 0; i < size; ++i) joint(i, i) += 1.0;
  factorise_in_place(joint);
  const Matrix<T>& upper = joint;
  T total = 0.0;
  for (Index i = 0; i < c.cols - steps; ++i) total -= 2.0 * log(upper(i, i));
  for (Index j = steps - 1; j >= 0; --j) {
    total -= 2.0 * log(upper(place(j), place(j)) * upper(place(j) - 1, place(j) - 1));
    out[j] = max(total, 0.0);
  }
  out[steps] = 0.0;
  if (!with_largest) return;
  multiply(square, transposed(c.top(steps)), c.top(steps),
           {.update = Update::add, .result = Part::lower});
  out[steps] = sqrt(max(symmetric_eigen(scratch, square, 1, 0).values[0], 0.0));
}

}  // namespace

Variates variates_of(Arena& arena, const std::array<PrincipalScores, 2>& sides,
                     const std::array<double, 2>& regs, Index steps) {
  const std::array axes{sides[0].axes, sides[1].axes};
  const Index rank = std::min(axes[0].rank(), axes[1].rank());
  Variates out{{}, steps, 1};
  for (const int s : {0, 1}) {
    const auto penalty =
        penalty_of(regs[s], axes[s].scaled, axes[s].columns.std, axes[s].columns.size());
    double* factors = shrink_factors(arena, axes[s], regs[s]);
    // Under a huge penalty L would round to 1. Any fixed scale leaves the test valid.
    const double scale = max(sqrt(penalty.keep), 0.03 / factors[0]);
    for (Index i = 0; i < axes[s].rank(); ++i) factors[i] *= scale;
    out.to_correlation *= penalty.reported / scale;
    out.scores[s] = copied(arena, sides[s].scores);
    scale_columns(out.scores[s], factors);
  }
  const auto pairs = leading_pairs(arena, cross_product(arena, out.scores[0], out.scores[1]),
                                   out.steps, work_of(rank), Wanted::vectors);
  for (const int s : {0, 1}) {
    out.scores[s] = product(arena, out.scores[s], completed(arena, pairs.vectors[s]));
  }
  return out;
}

void test_product(const Matrix<double>& c, double to_correlation, double* out) {
  stepwise_statistics(c, 1, to_correlation > 0, out);
  out[1] *= to_correlation;
}

Index orders_at_once(const Variates& variates) {
  return std::max(variates.scores[0].cols, variates.scores[1].cols) <= widest_in_lanes ? lanes : 1;
}

void test_orders(const Variates& variates, std::span<const Index* const> orders,
                 const Matrix<double>& results) {
  const Scratch scratch;
  const Index steps = variates.steps;
  LaneSources products;
  std::array<double*, lanes> targets{};
  for (Index l = 0; l < std::ssize(orders); ++l) {
    products[l] = permuted_product(scratch, variates, orders[l]);
    targets[l] = results.row(l);
  }
  if (orders.size() == 1) {
    stepwise_statistics(products[0], steps, variates.to_correlation > 0, targets[0]);
  } else {
    std::fill(products.begin() + std::ssize(orders), products.end(), products[0]);
    auto* statistics = scratch->take<Lanes>(steps + 1);
    stepwise_statistics(gather(scratch, products), steps, variates.to_correlation > 0, statistics);
    scatter(statistics, steps + 1, targets);
  }
  for (Index l = 0; l < std::ssize(orders); ++l) results(l, steps) *= variates.to_correlation;
}

}  // namespace cancor
