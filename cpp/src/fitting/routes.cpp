#include "fitting/routes.hpp"

#include "cancor/error.hpp"
#include "fitting/side.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "stages/conclude.hpp"

namespace cancor {
namespace {

using BothColumns = std::array<Columns<double>, 2>;

/// x_map (Z_x' Z_y) y_map', multiplying first by the map that leaves less to do.
template <class T>
Matrix<T> whitened_cross(Arena& arena, const Matrix<T>& between, const Matrix<T>& x_map,
                         Part x_shape, const Matrix<T>& y_map, Part y_shape) {
  const auto cost = [](const Matrix<T>& first, const Matrix<T>& second) {
    return work_of(first.rows, second.cols, first.cols + second.rows);
  };
  if (cost(x_map, y_map) < cost(y_map, x_map) && x_shape == Part::full) {
    const auto half = product(arena, x_map, transposed_copy(arena, between));
    return product(arena, half, transposed_copy(arena, y_map));
  }
  const auto half = product(arena, y_map, between, {.left = y_shape});
  return product(arena, x_map, transposed_copy(arena, half), {.left = x_shape});
}

/// Confirms, for the problem in one lane, that directions taken to be null are noise.
template <class T>
bool confirm_nulls(const Matrix<T>& nulls, Index which, const Measured& source, int side) {
  const Scratch scratch;
  const auto directions = zeros(scratch, nulls.rows, nulls.cols);
  Index count = 0;
  for (Index i = 0; i < nulls.rows; ++i) {
    for (Index j = 0; j < nulls.cols; ++j) directions(count, j) = lane(nulls(i, j), which);
    count += dot(directions.row(count), directions.row(count), nulls.cols) > 0;
  }
  if (count == 0) return true;
  if (source.problem == nullptr) return false;
  const auto columns = describe(scratch, source.sums.states[side], source.sums.facts);
  return are_noise(source.problem->sides[side], columns, directions.top(count));
}

std::optional<Decomposition> decompose_correlations(Arena& arena, const Measured& measured,
                                                    const BothColumns& columns,
                                                    std::array<bool, 2> scaled, double limit) {
  Decomposition out;
  for (const int s : {0, 1}) {
    const Reader* reader = measured.problem == nullptr ? nullptr : &measured.problem->sides[s];
    const auto axes = axes_of_correlations(arena, measured.sums.within[s], columns[s], reader,
                                           limit / measured.sums.facts.error_growth);
    if (!axes) return std::nullopt;
    out.axes[s] = *axes;
  }
  // The overlap is taken between standardised axes, and turned along with each basis.
  out.overlap = whitened_cross(arena, measured.sums.between, to_basis(arena, out.axes[0]),
                               Part::full, to_basis(arena, out.axes[1]), Part::full);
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

Decomposition decompose_rows(Arena& arena, const Problem& problem, const BothColumns& columns,
                             std::array<bool, 2> scaled) {
  const Reader x = standardised(problem.sides[0], columns[0]);
  const Reader y = standardised(problem.sides[1], columns[1]);
  const SideBySide both(x, &y);
  return decompose_factor(arena, triangular_factor(arena, both.stream()), columns, scaled);
}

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

[[noreturn]] void refuse(Solver solver, bool has_rows) {
  const bool geneig = solver == Solver::geneig;
  throw Error(
      message("solver=\"", geneig ? "geneig" : "eigh",
              "\" cannot reach an accuracy of 1e-6 on these data: ",
              geneig ? "columns are dependent or nearly so" : "columns are nearly dependent",
              "; use solver=\"", has_rows ? "svd" : "eigh", "\" or the default, \"auto\""));
}

void solve_wide(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
                double* record) {
  const std::array examined{examine(arena, problem.sides[0], problem.facts, options.x),
                            examine(arena, problem.sides[1], problem.facts, options.y)};
  for (const Solver solver : {options.solver, Solver::svd}) {
    const Scratch scratch(arena);
    const Factorised x = factorise(scratch, examined[0], solver);
    const Factorised y = factorise(scratch, examined[1], solver);
    const auto k = cross_product(scratch, x.scores, y.scores);
    if (!conclude<double>(scratch, {x.side, y.side}, k, problem.facts, layout, record)) return;
  }
}

}  // namespace

Measured measure_problem(Arena& arena, Problem& problem, const Options& options) {
  Measured out{measure(arena, problem.sides[0], &problem.sides[1], problem.facts), &problem};
  for (const int s : {0, 1}) {
    out.sums.facts.reg[s] = ridge_of(options, s).value;
    if (!ridge_of(options, s).shrinkage) continue;
    const Scratch scratch(arena);
    Covariances<double> trial = out.sums;
    trial.within[s] = copied(scratch, trial.within[s]);
    const auto columns = correlate_side<double>(scratch, trial, s);
    out.sums.facts.reg[s] = shrinkage(problem.sides[s], columns, sum_of_squares(trial.within[s]));
  }
  return out;
}

std::array<bool, 2> scaled_sides(const Options& options) {
  return {options.x.scale || options.x.value == 0, options.y.scale || options.y.value == 0};
}

template <class T>
MaskOf<T> solve_by_cholesky(Arena& arena, const Covariances<T>& sums,
                            const std::array<Columns<T>, 2>& columns,
                            std::span<const Measured* const> sources, const Options& options,
                            const Layout& layout, T* record) {
  const bool named = options.solver == Solver::geneig;
  const T limit = (named ? named_solver_limit : accurate_limit) / sums.facts.error_growth;
  std::array<Side<T>, 2> sides;
  MaskOf<T> doubtful = false;
  for (const int s : {0, 1}) {
    const auto whitened = whiten(arena, sums.within[s], columns[s], sums.facts.reg[s],
                                 scaled_sides(options)[s], limit);
    sides[s] = whitened.side;
    doubtful = doubtful || whitened.doubtful;
    if (whitened.null_directions.rows == 0) continue;
    std::array<double, lanes> refuted{};
    for (Index l = 0; l < std::ssize(sources); ++l) {
      if (sources[l] == nullptr || lane(doubtful, l)) continue;
      const bool refused = named && lane(sides[s].reg, l) == 0;
      refuted[l] =
          indicator(refused || !confirm_nulls(whitened.null_directions, l, *sources[l], s));
    }
    if constexpr (in_lanes<T>) {
      doubtful = doubtful || Pack::load(refuted.data()) > 0.0;
    } else {
      doubtful = doubtful || refuted[0] > 0;
    }
  }
  if (!any(!doubtful)) return doubtful;
  const auto shape = [&](int s) { return sides[s].triangular ? Part::lower : Part::full; };
  const auto k = whitened_cross(arena, sums.between, sides[0].to_weights, shape(0),
                                sides[1].to_weights, shape(1));
  return doubtful || conclude(arena, sides, k, sums.facts, layout, record);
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
  const Measured measured = measure_problem(arena, problem, {});
  const BothColumns columns = correlate(arena, measured.sums);
  const auto quick = decompose_correlations(arena, measured, columns, scaled, limit);
  return quick ? *quick : decompose_rows(arena, problem, columns, scaled);
}

void solve_decomposed(Arena& arena, const Decomposition& decomposition, const Facts<double>& facts,
                      const Layout& layout, double* record) {
  const std::array sides{whiten(arena, decomposition.axes[0], facts.reg[0]),
                         whiten(arena, decomposition.axes[1], facts.reg[1])};
  conclude(arena, sides, decomposition.penalised(arena, facts.reg), facts, layout, record);
}

void solve_measured(Arena& arena, const Measured& measured, const Options& options,
                    const Layout& layout, double* record) {
  const BothColumns columns = correlate(arena, measured.sums);
  const bool has_rows = measured.problem != nullptr;
  if (options.solver == Solver::automatic || options.solver == Solver::geneig) {
    const Scratch scratch(arena);
    const std::array sources{&measured};
    if (!solve_by_cholesky<double>(scratch, measured.sums, columns, sources, options, layout,
                                   record))
      return;
    if (options.solver == Solver::geneig) refuse(options.solver, has_rows);
  }
  const auto scaled = scaled_sides(options);
  const auto decomposition =
      options.solver == Solver::eigh || !has_rows
          ? decompose_correlations(arena, measured, columns, scaled, named_solver_limit)
          : decompose_rows(arena, *measured.problem, columns, scaled);
  if (!decomposition) refuse(options.solver, has_rows);
  solve_decomposed(arena, *decomposition, measured.sums.facts, layout, record);
}

void solve(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
           double* record) {
  if (problem.wide()) {
    solve_wide(arena, problem, options, layout, record);
  } else {
    solve_measured(arena, measure_problem(arena, problem, options), options, layout, record);
  }
  write_confounds(problem, layout, record);
}

template bool solve_by_cholesky(Arena&, const Covariances<double>&, const BothColumns&,
                                std::span<const Measured* const>, const Options&, const Layout&,
                                double*);
template Mask solve_by_cholesky(Arena&, const Covariances<Pack>&,
                                const std::array<Columns<Pack>, 2>&,
                                std::span<const Measured* const>, const Options&, const Layout&,
                                Pack*);

}  // namespace cancor
