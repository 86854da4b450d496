// The entry point for covariance matrices.
#include "cancor/fit.hpp"
#include "fitting/batch.hpp"
#include "fitting/given_covariances.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

/// Sides of full rank whose correlations are all under 1 make a positive definite whole.
bool proves_definite(const double* record, const Layout& layout) {
  return record[layout.ok] == 1 && record[layout.correlations] < 1 - 1e-9 &&
         std::ranges::all_of(
             layout.sides,
             [&](const SideLayout& at) { return record[at.rank] == work_of(at.cols); });
}

}  // namespace

void fit_cov(const CovarianceData& data, const Options& options, Output& output) {
  const Index p = data.xy.rows;
  const Index q = data.xy.cols;
  if (p == 0 || q == 0 || data.xx.rows != p || data.xx.cols != p || data.yy.rows != q ||
      data.yy.cols != q) {
    throw Error(message("Sxx, Syy and Sxy must be p x p, q x q and p x q, but are ", data.xx.rows,
                        " x ", data.xx.cols, ", ", data.yy.rows, " x ", data.yy.cols, " and ", p,
                        " x ", q));
  }
  if (options.solver == Solver::svd || options.x.shrinkage || options.y.shrinkage) {
    throw Error(
        "solver=\"svd\" and reg=\"auto\" need the rows themselves; use fit, or another solver and "
        "a number for reg");
  }
  if (data.n_samples < 2) {
    throw Error(message("n_samples is ", data.n_samples, ", but must be at least 2"));
  }
  const double n = std::isnan(data.n_samples) ? infinity : data.n_samples;
  const Layout layout(p, q, checked_components(options, p, q, n), 0, options.correlations_only);
  Broadcast shape;
  shape.include(data.xx.batch_shape, "Sxx");
  shape.include(data.yy.batch_shape, "Syy");
  shape.include(data.xy.batch_shape, "Sxy");
  double* records = output.allocate(shape.shape(), layout);
  const Call call(options.execution);
  const auto given = [&](Arena& arena, Index problem) {
    return GivenCovariances(
        arena, {shape.at(data.xx, problem), shape.at(data.yy, problem), shape.at(data.xy, problem)},
        data.n_samples);
  };
  const auto open = [&](Arena& arena, Index problem, bool prove) {
    GivenCovariances matrices = given(arena, problem);
    if (prove || !matrices.bounded()) matrices.require_semidefinite();
    matrices.sums.sample_size.reg = {options.x.value, options.y.value};
    const RankEvidence as_given{.sums_are_all = true};
    return Opened{nullptr, arena.filled(1, CrossProducts{matrices.sums, {as_given, as_given}})};
  };
  const auto open_proven = [&](Arena& arena, Index problem) { return open(arena, problem, true); };
  const auto label = [&](Index problem) { return shape.label(problem); };
  const Batch strict{shape.count(), 0, options, layout, records, open_proven, label};
  if (options.x.value + options.y.value > 0 || layout.correlations_only) return strict.solve_all();

  // Without a penalty the fit is usually its own proof, which spares a factorisation of the whole.
  Options tolerant = options;
  tolerant.mark_failures = true;
  const auto open_unproven = [&](Arena& arena, Index problem) {
    return open(arena, problem, false);
  };
  Batch{shape.count(), 0, tolerant, layout, records, open_unproven, label}.solve_all();
  const auto settle = [&](Index problem) {
    const double* record = records + problem * layout.stride;
    if (proves_definite(record, layout)) return;
    if (record[layout.ok] == 0) return strict.solve_one(problem);
    try {
      const Scratch scratch;
      given(scratch, problem).require_semidefinite();
    } catch (const Error&) {
      strict.solve_one(problem);  // Which reports it.
    }
  };
  constexpr Index share = 64;
  parallel_for(ceil_div(shape.count(), share), work_of(shape.count(), p + q, p + q, p + q + 100),
               [&](Index task) {
                 for (Index i = task * share; i < std::min(shape.count(), (task + 1) * share); ++i)
                   settle(i);
               });
}

}  // namespace cancor
