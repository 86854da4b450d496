#include "fitting/decomposition.hpp"

#include "data/side_by_side.hpp"
#include "fitting/side.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// Runs function(side, arena) for both sides. What it takes from the arena stays valid while this
/// object lives. Large sides get a thread and an arena each.
class BothSides {
 public:
  BothSides(Arena& arena, double work, FunctionRef<void(int, Arena&)> function) {
    if (work < 20 * parallel_threshold) {
      for (const int s : {0, 1}) function(s, arena);
    } else {
      parallel_for(2, work,
                   [&](Index s) { function(static_cast<int>(s), s == 0 ? first_ : second_); });
    }
  }

 private:
  Arena first_;
  Arena second_;
};

}  // namespace

std::optional<Decomposition> decompose_correlations(Arena& arena, const Covariances<double>& sums,
                                                    const Problem* problem,
                                                    const BothColumns& columns,
                                                    std::array<bool, 2> scaled, double limit) {
  Decomposition out;
  for (const int s : {0, 1}) {
    const Reader* reader = problem == nullptr ? nullptr : &problem->sides[s];
    const auto axes = axes_of_correlations(arena, sums.within[s], columns[s], reader,
                                           limit / sums.facts.error_growth);
    if (!axes) return std::nullopt;
    out.axes[s] = *axes;
  }
  // The overlap is taken between standardised axes, and turned along with each basis.
  out.overlap = whitened_cross(arena, sums.between, to_basis(arena, out.axes[0]), Part::full,
                               to_basis(arena, out.axes[1]), Part::full);
  for (const int s : {1, 0}) {
    if (!scaled[s]) {
      out.axes[s].basis = out.overlap;
      out.axes[s] = in_data_units(arena, out.axes[s]);
      out.overlap = out.axes[s].basis;
    }
    if (!scaled[0] || !scaled[1]) out.overlap = transposed_copy(arena, out.overlap);
  }
  return out;
}

Matrix<double> joint_factor(Arena& arena, const Problem& problem, const BothColumns& columns) {
  const Reader x = standardised(problem.sides[0], columns[0]);
  const Reader y = standardised(problem.sides[1], columns[1]);
  const SideBySide both(x, &y);
  return triangular_factor(arena, both.stream());
}

Matrix<double> Decomposition::penalised(Arena& arena, const std::array<double, 2>& regs) const {
  const auto k = copied(arena, overlap);
  const double* x_factors = shrink_factors(arena, axes[0], regs[0]);
  scale_columns(k, shrink_factors(arena, axes[1], regs[1]));
  for (Index i = 0; i < k.rows; ++i) scale_row(k, i, x_factors[i]);
  return k;
}

Decomposition decompose_factor(Arena& arena, const Matrix<double>& factor,
                               const BothColumns& columns, std::array<bool, 2> scaled) {
  const Index p = columns[0].size();
  const Index start = round_up(p, lanes);
  const std::array parts{factor.block(0, 0, p, p),
                         factor.block(0, start, start + columns[1].size(), columns[1].size())};
  Decomposition out;
  const BothSides apart(arena, work_of(40, p, columns[1].size(), std::min(p, columns[1].size())),
                        [&](int s, Arena& own) {
                          out.axes[s] = axes_of_factor(own, parts[s], columns[s]);
                          if (!scaled[s]) out.axes[s] = in_data_units(own, out.axes[s]);
                        });
  out.overlap = cross_product(arena, out.axes[0].basis, out.axes[1].basis.top(p));
  for (Axes& axes : out.axes) {
    axes.values = copied<double>(arena, {axes.values, 1, axes.rank(), 0}).data;
    axes.to_weights = copied(arena, axes.to_weights);
    axes.to_loadings = copied(arena, axes.to_loadings);
    axes.basis = {};
  }
  return out;
}

Decomposition decompose(Arena& arena, Problem& problem, std::array<bool, 2> scaled, double limit) {
  if (problem.wide()) {
    Decomposition out;
    for (const int s : {0, 1}) {
      const Ridge any_penalty{.value = 1, .scale = scaled[s]};
      out.axes[s] = axes_over_rows(
          arena, examine(arena, problem.sides[s], problem.facts, any_penalty), limit);
    }
    out.overlap = cross_product(arena, out.axes[0].basis, out.axes[1].basis);
    return out;
  }
  const auto sums = problem.measured(arena);
  const BothColumns columns = correlate(arena, sums);
  const auto quick = decompose_correlations(arena, sums, &problem, columns, scaled, limit);
  return quick ? *quick
               : decompose_factor(arena, joint_factor(arena, problem, columns), columns, scaled);
}

}  // namespace cancor
