#include "fitting/routes.hpp"

#include "cancor/error.hpp"
#include "fitting/side.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "stages/conclude.hpp"
#include "stages/triangular.hpp"

namespace cancor {
namespace {

std::array<bool, 2> scaled_sides(const Options& options) {
  return {is_scaled(options.x), is_scaled(options.y)};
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
  if (count <= source.proven_nulls[side]) return true;
  if (source.problem == nullptr) return false;
  const auto columns = describe(scratch, source.sums.states[side], source.sums.facts);
  return are_noise(source.problem->sides[side], columns, directions.top(count));
}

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

void solve_decomposed(Arena& arena, const Decomposition& decomposition, const Facts<double>& facts,
                      const Layout& layout, double* record) {
  const std::array sides{whiten(arena, decomposition.axes[0], facts.reg[0]),
                         whiten(arena, decomposition.axes[1], facts.reg[1])};
  conclude(arena, sides, decomposition.penalised(arena, facts.reg), facts, layout, record);
}

/// The factor's route without an SVD, for sides of full rank. Says whether it served.
bool solve_triangular(Arena& arena, const Matrix<double>& factor, const BothColumns& columns,
                      const Facts<double>& facts, std::array<bool, 2> scaled, const Layout& layout,
                      double* record) {
  const Scratch scratch(arena);
  const Index p = columns[0].size();
  const Index q = columns[1].size();
  const Index start = round_up(p, lanes);
  const auto x_upper = factor.block(0, 0, p, p);
  const auto x = whiten_triangular(scratch, x_upper, columns[0], facts.reg[0], scaled[0]);
  if (!x) return false;
  const auto shared = factor.block(0, start, p, q);  // Y's coordinates along X's basis.
  const auto y_upper = copied(scratch, factor.block(start, start, q, q));
  append_rows(y_upper, shared);
  const auto y = whiten_triangular(scratch, y_upper, columns[1], facts.reg[1], scaled[1]);
  if (!y) return false;
  auto k = product(scratch, shared, y->map, {.right = Part::upper});
  for (Index j = 0; j < p; ++j) {  // In a stream, a column can prove constant after it took a row.
    if (columns[0].gain[j] == 0) fill_zero(k.middle_rows(j, 1));
  }
  if (facts.reg[0] > 0) {
    const auto scores =
        product(scratch, x_upper, x->map, {.left = Part::upper, .right = Part::upper});
    k = cross_product(scratch, scores, k, {.left = Part::lower});
  }
  return !conclude<double>(scratch, {x->side, y->side}, k, facts, layout, record);
}

void solve_without_covariances(Arena& arena, Problem& problem, const Options& options,
                               const Layout& layout, double* record) {
  Facts<double> facts = problem.facts;
  facts.reg = {options.x.value, options.y.value};
  BothColumns columns;
  for (const int s : {0, 1}) {
    Reader& reader = problem.sides[s];
    if (reader.settled) reader.survey();  // Confounds may have been removed since it was.
    reader.settle();
    columns[s] = describe(arena, reader.state, facts);
  }
  solve_factor(arena, joint_factor(arena, problem, columns), columns, facts, options, layout,
               record);
}

}  // namespace

void solve_factor(Arena& arena, const Matrix<double>& factor, const BothColumns& columns,
                  const Facts<double>& facts, const Options& options, const Layout& layout,
                  double* record) {
  const auto scaled = scaled_sides(options);
  if (solve_triangular(arena, factor, columns, facts, scaled, layout, record)) return;
  solve_decomposed(arena, decompose_factor(arena, factor, columns, scaled), facts, layout, record);
}

Measured measure_problem(Arena& arena, Problem& problem, const Options& options) {
  Measured out{problem.measured(arena), &problem};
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
                                 is_scaled(ridge_of(options, s)), limit);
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

void solve_measured(Arena& arena, const Measured& measured, const Options& options,
                    const Layout& layout, double* record) {
  const BothColumns columns = correlate(arena, measured.sums);
  const bool has_rows = measured.problem != nullptr;
  if (options.solver == Solver::automatic || options.solver == Solver::geneig) {
    if (solved_by_cholesky(arena, measured, columns, options, layout, record)) return;
    if (options.solver == Solver::geneig) refuse(options.solver, has_rows);
  }
  if (has_rows && options.solver != Solver::eigh) {
    return solve_factor(arena, joint_factor(arena, *measured.problem, columns), columns,
                        measured.sums.facts, options, layout, record);
  }
  const auto decomposition = decompose_correlations(arena, measured.sums, measured.problem, columns,
                                                    scaled_sides(options), named_solver_limit);
  if (!decomposition) refuse(options.solver, has_rows);
  solve_decomposed(arena, *decomposition, measured.sums.facts, layout, record);
}

void solve(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
           double* record) {
  if (problem.wide()) {
    solve_wide(arena, problem, options, layout, record);
  } else if (options.solver == Solver::svd && !options.x.shrinkage && !options.y.shrinkage) {
    solve_without_covariances(arena, problem, options, layout, record);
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
