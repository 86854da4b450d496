#include "resampling/held_out.hpp"
#include "resampling/training.hpp"
#include "resampling/tune.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

CrossValidation cross_validate(const Data& data, const Options& options, const Resampling& plan) {
  Call call(options.execution);
  const Scratch scratch;
  const Sample sample = usable_sample(scratch, data, options, "cross_validate");
  const Index k = checked_components(options, data.x.cols, data.y.cols, work_of(data.x.rows));
  const Layout layout(data.x.cols, data.y.cols, k, data.confounds.cols);
  const Folds folds(scratch, sample, plan);
  // A named solver has no other route to turn to, so it needs sums that have lost no digits.
  const Training training(
      scratch, sample, folds, [&](const Problem& whole) { return demands_of(options, whole, k); },
      options.solver == Solver::automatic);
  HeldOut held_out(folds.count(), k);
  CrossValidation out;
  out.fold_regs.resize(2 * folds.count());
  folds.for_each(
      fitting_work(sample) * (plan.tune_penalties ? 100 : 1), [&](Index fold, Arena& arena) {
        const Options own = plan.tune_penalties
                                ? with_tuned_penalties(folds.train(arena, fold), options, plan)
                                : options;
        double* record = arena.take<double>(layout.size);
        if (!training.solve_from_sums(fold, own, layout, record)) {
          Problem problem = training.open(arena, fold);
          solve(arena, problem, own, layout, record);
        }
        for (const int s : {0, 1}) out.fold_regs[2 * fold + s] = record[layout.sides[s].reg];
        const Sample test = folds.test(arena, fold);
        held_out.record(fold, test.rows.count, folds.holds_out_few_groups(fold),
                        score_sample(arena, record, layout, test, select_rows(arena, test, false)));
        call.advance(1);
      });
  out.pooled = held_out.pooled();
  for (Index c = 0; c < k; ++c) out.correlations.push_back(held_out.overall(c));
  for (Index i = 0; i < folds.count() * k; ++i) {
    out.fold_correlations.push_back(held_out.in_fold(i / k, i % k));
  }
  return out;
}

}  // namespace cancor
