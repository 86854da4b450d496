// With G and C the centred Q'Q and Q'R, the new residuals are R - Q D for D = G^-1 C, and their
// scatter is smaller by C' D.
#include "fitting/refit_confounds.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {

bool refit_confounds(Arena& arena, CentredData& problem, const Covariances<double>& sums,
                     const BasisSums& basis, std::array<double*, 2> summed) {
  const Matrix<double>& totals = basis.totals;
  const Index r = totals.cols;
  const double mass = sums.sample_size.mass;
  double* sizes = arena.take<double>(r);
  for (Index c = 0; c < r; ++c) {
    sizes[c] = max(basis.products(c, c), 1.0);
    add_row(basis.products, c, -totals(0, c) / mass, totals, 0);
  }
  const auto [upper, inverse] = cholesky(arena, basis.products, 1e-3);
  if (!has_all_pivots(upper)) return false;

  // The products change by -lost' gained: less F'F, for F = G^-1/2 C, and with a new mean.
  std::array<Matrix<double>, 2> lost;
  std::array<Matrix<double>, 2> gained;
  for (const int s : {0, 1}) {
    const Matrix<double>& state = sums.states[s];
    const Basis* own = sums.bases[s];
    const Matrix<double>& cross = basis.with_sides[s];
    for (Index c = 0; c < r; ++c) add_row(cross, c, -totals(0, c), state, ColumnStats::drift);
    lost[s] = zeros(arena, r + 2, state.cols);
    multiply(lost[s].top(r), inverse, cross);
    const auto change = cross_product(arena, inverse, lost[s].top(r));
    add_row(lost[s], r, sqrt(mass), state, ColumnStats::drift);
    for (Index c = 0; c < r; ++c)
      add_row(state, ColumnStats::drift, -totals(0, c) / mass, change, c);
    add_row(lost[s], r + 1, sqrt(mass), state, ColumnStats::drift);
    gained[s] = copied(arena, lost[s]);
    scale_row(gained[s], r + 1, -1.0);
    multiply(sums.within[s], transposed(lost[s]), gained[s],
             {.update = Update::subtract, .result = Part::lower});

    Matrix<double>& effects = problem.sides[s].confound_effects;
    effects = copied(arena, effects);
    const auto of_columns = own == nullptr ? change : product(arena, change, own->to_columns);
    for (Index c = 0; c < r; ++c) add_row(effects, c, 1.0, of_columns, c);
    for (Index j = 0; j < state.cols; ++j) {
      state(ColumnStats::square, j) = sums.within[s](j, j);
      for (Index c = 0; c < r; ++c) summed[s][j] += change(c, j) * change(c, j) * sizes[c];
    }
  }
  multiply(sums.between, transposed(lost[1]), gained[0], {Update::subtract});
  return true;
}

}  // namespace cancor
