#include "linalg/bisection.hpp"

#include "linalg/random.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

constexpr Index chains = 4;  // Packs of independent recurrences, which hide a division's latency.
using Points = std::array<Pack, chains>;

/// How many eigenvalues exceed each point: the positive pivots of T - point I.
Points count_above(const Tridiagonal<double>& form, const Points& points) {
  Points pivots;
  Points counts;
  pivots.fill(1.0);
  counts.fill(0.0);
  for (Index i = 0; i < form.size; ++i) {
    // The floor keeps 0/0 away; a zero pivot gives an infinite one, which is harmless.
    const Pack square = i == 0 ? 0.0 : max(form.coupling[i - 1] * form.coupling[i - 1], 1e-290);
    CANCOR_UNROLL
    for (Index g = 0; g < chains; ++g) {
      pivots[g] = (form.diagonal[i] - points[g]) - square / pivots[g];
      counts[g] += indicator(pivots[g] >= 0.0);
    }
  }
  return counts;
}

/// Finds values [first, first + count). Spare lanes cut each interval at more points than one.
void bisect(const Tridiagonal<double>& form, double bound, Index first, Index count,
            double* values) {
  constexpr Index slots = chains * lanes;
  const Index cuts = slots / count;
  std::array<double, slots> low;
  low.fill(-bound);
  double width = 2 * bound;
  while (width > epsilon * bound) {
    width /= static_cast<double>(cuts + 1);
    Points points;
    points.fill(0.0);
    auto* point = reinterpret_cast<double*>(points.data());
    for (Index v = 0; v < count; ++v) {
      for (Index c = 0; c < cuts; ++c) {
        point[v * cuts + c] = low[v] + width * static_cast<double>(c + 1);
      }
    }
    const Points counts = count_above(form, points);
    const auto* above = reinterpret_cast<const double*>(counts.data());
    for (Index v = 0; v < count; ++v) {
      for (Index slot = v * cuts; slot < (v + 1) * cuts; ++slot) {
        if (above[slot] > static_cast<double>(first + v)) low[v] = point[slot];
      }
    }
  }
  for (Index v = 0; v < count; ++v) values[first + v] = low[v] + width / 2;
}

double residual_norm(const Tridiagonal<double>& form, double value, const double* x) {
  double square = 0;
  for (Index i = 0; i < form.size; ++i) {
    double entry = (form.diagonal[i] - value) * x[i];
    if (i > 0) entry += form.coupling[i - 1] * x[i - 1];
    if (i + 1 < form.size) entry += form.coupling[i] * x[i + 1];
    square += entry * entry;
  }
  return sqrt(square);
}

}  // namespace

bool solve_by_bisection(const Tridiagonal<double>& form, Index value_count,
                        const Eigenpairs<double>& out) {
  const Index size = form.size;
  const double bound = form.spectral_bound();
  if (!(bound > 1e-100)) return false;
  constexpr Index share = chains * lanes;
  parallel_for(ceil_div(value_count, share), work_of(1000, size, value_count), [&](Index task) {
    bisect(form, 1.01 * bound, task * share, std::min(share, value_count - task * share),
           out.values);
  });

  // Inverse iteration, each vector kept orthogonal to all those before it.
  const Scratch scratch;
  const auto found = random_matrix(scratch, out.vectors.cols, size);
  const auto workspace = matrix(scratch, 3, size);
  for (Index c = 0; c < found.rows; ++c) {
    double* x = found.row(c);
    for (int step = 0;; ++step) {
      if (step == 5) return false;
      solve_shifted(form, out.values[c], epsilon * bound, workspace, x);
      for (int pass = 0; pass < (step == 0 ? 1 : 2); ++pass) {
        for (Index k = 0; k < c; ++k) add_row(found, c, -dot(x, found.row(k), size), found, k);
      }
      scale_row(found, c, 1 / sqrt(dot(x, x, size)));
      if (step > 0 && residual_norm(form, out.values[c], x) <= 16 * epsilon * bound) break;
    }
  }
  transpose(found, out.vectors);
  return true;
}

}  // namespace cancor
