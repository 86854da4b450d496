// Roots of 1/rho + sum z^2 / (d - x), one in each lane, by Li's "middle way" (LAPACK Working Note
// 89, 1994), and eigenvectors that are orthogonal however close the roots (Gu and Eisenstat, 1994).
#include "linalg/secular.hpp"

#include <stdexcept>

namespace cancor {
namespace {

/// The terms of the poles below a point, and of those above it, with their derivatives.
struct Terms {
  Pack below = 0.0;
  Pack above = 0.0;
  Pack below_slope = 0.0;
  Pack above_slope = 0.0;
};

Terms terms_at(const Secular& equation, const double* z, Pack origin, Pack offset) {
  Terms sums;
  for (Index j = 0; j < equation.size; ++j) {
    const Pack ratio = z[j] / ((equation.poles[j] - origin) - offset);
    const Pack term = ratio * z[j];
    const Pack share = select(term < 0.0, ratio, 0.0);
    sums.below += share * z[j];
    sums.above += (ratio - share) * z[j];
    sums.below_slope += share * share;
    sums.above_slope += (ratio - share) * (ratio - share);
  }
  return sums;
}

/// Finds the root between each lane's two poles. The last root has only a lower one; its `upper`
/// is so far above that the root is in the lower half.
void find_roots(const Secular& equation, const double* z, double rho, Pack lower, Pack upper,
                Index first) {
  const Pack gap = upper - lower;
  Terms sums = terms_at(equation, z, lower, 0.5 * gap);
  const Mask in_lower_half = 1 / rho + sums.below + sums.above >= 0.0;
  const Pack origin = select(in_lower_half, lower, upper);
  const Pack left = lower - origin;
  const Pack right = upper - origin;
  Pack offset = 0.5 * (left + right);
  Pack low = left;
  Pack high = right;
  Mask done = false;
  for (int step = 0; step < 300; ++step) {
    const Pack value = 1 / rho + sums.below + sums.above;
    low = select(value < 0.0, offset, low);
    high = select(value < 0.0, high, offset);
    // The root of c + s / (left - x) + t / (right - x), which has the same value and slopes.
    const Pack s = (left - offset) * (left - offset) * sums.below_slope;
    const Pack t = (right - offset) * (right - offset) * sums.above_slope;
    const Pack c = value - (left - offset) * sums.below_slope - (right - offset) * sums.above_slope;
    const Pack a = c * (left + right) + s + t;
    const Pack b = s * right + t * left;
    const Pack root = sqrt(abs(a * a - 4.0 * b * c));
    const Pack guess = select(a > 0.0, 2.0 * b / (a + root), (a - root) / (2.0 * c));
    const Mask inside = guess > low && guess < high;
    const Pack resolution = 2 * epsilon * abs(offset);
    const Mask settled = abs(value) <= 2 * epsilon * (1 / rho + sums.above - sums.below) ||
                         abs(guess - offset) <= resolution || high - low <= resolution;
    done = done || settled;
    if (!any(!done)) {
      origin.store(equation.origins + first);
      offset.store(equation.offsets + first);
      return;
    }
    offset = select(done, offset, select(inside, guess, 0.5 * (low + high)));
    sums = terms_at(equation, z, origin, offset);
  }
  throw std::runtime_error("the secular equation did not converge");
}

/// Löwner's formula, z_j^2 = prod (root_i - d_j) / prod over i != j of (d_i - d_j), up to scale.
Pack exact_weights(const Secular& equation, const double* sorted, Pack poles, Pack z) {
  Pack square = 1.0;
  for (Index i = 0; i < equation.size; ++i) {
    const Pack gap = sorted[i] - poles;
    square *= ((equation.origins[i] - poles) + equation.offsets[i]) / select(gap == 0.0, 1.0, gap);
  }
  return select(z == 0.0, 0.0, select(z < 0.0, -1.0, 1.0) * sqrt(abs(square)));
}

}  // namespace

void Secular::eigenvector(Index i, double* vector) const {
  Pack* out = reinterpret_cast<Pack*>(vector);
  const Index packs = ceil_div(size, lanes);
  Pack square = 0.0;
  for (Index j = 0; j < packs; ++j) {
    const Pack weight = Pack::load(weights + j * lanes);
    const Pack distance = (Pack::load(poles + j * lanes) - origins[i]) - offsets[i];
    out[j] = weight / select(weight == 0.0, 1.0, distance);
    square += out[j] * out[j];
  }
  const Pack scale = 1 / sqrt(sum_of_lanes(square));
  for (Index j = 0; j < packs; ++j) out[j] *= scale;
}

Secular solve_secular(Arena& arena, Index size, const double* poles, const double* z, double rho) {
  const auto vectors = matrix(arena, 3, size);
  const Secular equation{size, poles, vectors.row(0), vectors.row(1), vectors.row(2)};
  const Scratch scratch(arena);
  const Index packs = ceil_div(size, lanes);
  double* sorted = arena.take<double>(size);
  std::partial_sort_copy(poles, poles + size, sorted, sorted + size);
  const double beyond = sorted[size - 1] + 4 * rho + 4 * epsilon * abs(sorted[size - 1]);
  parallel_for(packs, work_of(200, size, size), [&](Index pack) {
    std::array<double, lanes> lower;
    std::array<double, lanes> upper;
    for (Index l = 0; l < lanes; ++l) {
      const Index i = std::min(pack * lanes + l, size - 1);
      lower[l] = sorted[i];
      upper[l] = i + 1 < size ? sorted[i + 1] : beyond;
    }
    find_roots(equation, z, rho, Pack::load(lower.data()), Pack::load(upper.data()), pack * lanes);
  });
  parallel_for(packs, work_of(30, size, size), [&](Index pack) {
    const Index first = pack * lanes;
    exact_weights(equation, sorted, Pack::load(poles + first), Pack::load(z + first))
        .store(equation.weights + first);
  });
  return equation;
}

}  // namespace cancor
