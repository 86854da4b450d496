#include "fitting/routes.hpp"

#include "cancor/error.hpp"
#include "fitting/float32.hpp"
#include "fitting/one_view.hpp"
#include "fitting/pls.hpp"
#include "pairs/canonical_pairs.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

[[noreturn]] void refuse(Solver solver, bool has_rows) {
  const bool geneig = solver == Solver::geneig;
  throw Error(
      message("solver=\"", geneig ? "geneig" : "eigh",
              "\" cannot reach an accuracy of 1e-6 on these data: ",
              geneig ? "columns are dependent or nearly so" : "columns are nearly dependent",
              "; use solver=\"", has_rows ? "svd" : "eigh", "\" or the default, \"auto\""));
}

/// A named solver works on covariances. Under a penalty they need only whiten accurately: the rank
/// may be found by other means.
bool named_solver_serves(Whitener& whitener, Solver solver, int s) {
  const auto& [side, map, doubtful] = whitener.on_first_rung(s);
  const bool dependent =
      doubtful || (solver == Solver::geneig && side.rank < work_of(side.columns.varying()));
  return side.error.holds() && (side.reg > 0 || !dependent);
}

void solve_wide(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
                double* record) {
  const std::array examined{view_products(arena, problem.sides[0], problem.sample_size, options.x),
                            view_products(arena, problem.sides[1], problem.sample_size, options.y)};
  const double tolerance = min(options.tolerance, default_tolerance);
  for (const bool by_axes :
       {options.solver == Solver::eigh || options.solver == Solver::svd || is_strict(options),
        true}) {
    const Scratch scratch(arena);
    const WhitenedScores x = factorise(scratch, examined[0], by_axes, tolerance);
    const WhitenedScores y = factorise(scratch, examined[1], by_axes, tolerance);
    const auto k = cross_product(scratch, x.scores, y.scores);
    if (!write_pairs<double>(scratch, {x.side, y.side}, k, problem.sample_size, layout, record))
      return;
  }
}

void solve_by_qr(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
                 double* record) {
  SampleSize<double> sample_size = problem.sample_size;
  BothColumns columns;
  for (const int s : {0, 1}) {
    Reader& reader = problem.sides[s];
    const Ridge& ridge = ridge_of(options, s);
    sample_size.reg[s] =
        ridge.shrinkage ? view_products(arena, reader, sample_size, ridge).reg : ridge.value;
    columns[s] = surveyed_columns(arena, reader, sample_size);
  }
  Whitener whitener(arena, {}, columns, sample_size, problem.evidence(), {scaled_sides(options)});
  solve_whitened(arena, whitener, layout, record);
}

}  // namespace

WhiteningGoal goal_of(const Options& options, const CrossProducts& measured) {
  WhiteningGoal goal{scaled_sides(options), tolerance_of(options)};
  goal.by_axes = options.solver == Solver::eigh;
  // Given covariances hold the same errors that their factorisation would add.
  if (measured.evidence[0].sums_are_all && options.solver != Solver::geneig)
    goal.tolerance = infinity;
  return goal;
}

std::optional<std::array<AccuracyNeed, 2>> demands_of(const Options& options,
                                                      const CentredData& problem, Index pairs) {
  if (options.solver != Solver::automatic || options.x.shrinkage || options.y.shrinkage) {
    return std::nullopt;
  }
  const auto demand = [&](int s) {
    // Pairs that span most of a side reach its weak directions, whatever its penalty.
    const bool spanned = 2 * pairs > problem.sides[s].table.cols;
    return AccuracyNeed{spanned ? 0 : ridge_of(options, s).value, is_scaled(ridge_of(options, s)),
                        tolerance_of(options)};
  };
  return std::array{demand(0), demand(1)};
}

CrossProducts measure_problem(Arena& arena, CentredData& problem, const Options& options,
                              Index pairs) {
  if (const auto demands = demands_of(options, problem, pairs))
    problem.foresee_bases(arena, *demands);
  CrossProducts out = problem.measured(arena);
  for (const int s : {0, 1}) {
    const Ridge& ridge = ridge_of(options, s);
    out.sums.sample_size.reg[s] =
        ridge.shrinkage ? shrinkage(problem.sides[s], out.sums, s) : ridge.value;
  }
  return out;
}

bool solve_whitened(Arena& arena, Whitener& whitener, const Layout& layout, double* record) {
  while (const WhitenedViews* whitening = whitener.next()) {
    const Scratch scratch(arena);
    if (!write_pairs(scratch, whitening->sides, whitening->k, whitener.sample_size(), layout,
                     record)) {
      return true;
    }
  }
  return false;
}

bool solve_measured(Arena& arena, const CrossProducts& measured, const Options& options,
                    const Layout& layout, double* record) {
  Whitener whitener(arena, measured, goal_of(options, measured));
  if (options.solver == Solver::automatic) return solve_whitened(arena, whitener, layout, record);
  // Covariances that are the input are all that "eigh" has to be accurate to.
  const bool serves = (options.solver == Solver::eigh && measured.evidence[0].sums_are_all) ||
                      (named_solver_serves(whitener, options.solver, 0) &&
                       named_solver_serves(whitener, options.solver, 1));
  if (serves && solve_whitened(arena, whitener, layout, record)) return true;
  refuse(options.solver, measured.evidence[0].reader != nullptr);
}

void solve(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
           double* record) {
  if (solve_by_passes(arena, problem, options, layout, record) ||
      solve_in_float32(arena, problem, options, layout, record)) {
    return write_confounds(problem, layout, record);
  }
  if (problem.wide()) {
    solve_wide(arena, problem, options, layout, record);
  } else if (options.solver == Solver::svd) {
    solve_by_qr(arena, problem, options, layout, record);
  } else {
    solve_measured(arena, measure_problem(arena, problem, options, layout.components), options,
                   layout, record);
  }
  write_confounds(problem, layout, record);
}

Decomposition decompose(Arena& arena, CentredData& problem, const Options& options,
                        std::array<bool, 2> penalised, std::array<double, 2> most,
                        double tolerance) {
  const auto is_standardised = [&](int s) {
    return ridge_of(options, s).scale || (!penalised[s] && most[s] == 0);
  };
  const std::array scaled{is_standardised(0), is_standardised(1)};
  if (problem.wide()) {
    Decomposition out;
    std::array<Matrix<double>, 2> bases;
    for (const int s : {0, 1}) {
      ViewProducts examined =
          view_products(arena, problem.sides[s], problem.sample_size, {1, false, scaled[s]});
      examined.reg = indicator(penalised[s]);
      const PrincipalScores found =
          principal_scores(arena, examined, tolerance, most[s] >= 1 ? most[s] : 0);
      out.axes[s] = found.axes;
      bases[s] = found.scores;
    }
    out.overlap = cross_product(arena, bases[0], bases[1]);
    return out;
  }
  problem.foresee_bases(arena, {tuning_demand, tuning_demand});
  CrossProducts measured = problem.measured(arena);
  measured.sums.sample_size.reg = {indicator(penalised[0]), indicator(penalised[1])};
  return Whitener(arena, measured, {scaled, tolerance}).decompose();
}

}  // namespace cancor
