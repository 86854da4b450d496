// The stepwise permutation test of Winkler, Renaud, Smith and Nichols (NeuroImage, 2020).
#include "resampling/estimator.hpp"
#include "resampling/shuffling.hpp"

namespace cancor {
namespace {

/// Copies the steps from `first` on.
void record_steps(const Matrix<double>& results, Index first, PermutationTest& out) {
  const Index k = std::ssize(out.pvalues);
  const Index steps = results.cols - 1;
  for (Index i = 1; first == 0 && i < results.rows; ++i) {
    out.null_correlations.push_back(results(i, steps));
  }
  for (Index j = first; j < steps; ++j) {
    out.statistics[j] = results(0, j);
    out.pvalues[j] = max(share_reaching(results, j), j > 0 ? out.pvalues[j - 1] : 0);
    for (Index i = 1; i < results.rows; ++i) out.null_statistics[(i - 1) * k + j] = results(i, j);
  }
}

}  // namespace

PermutationTest permutation_test(const Data& data, const Options& options, const Resampling& plan) {
  if (data.weights.cols > 0) {
    throw Error(
        "weighted rows are not exchangeable; repeat the rows instead of passing sample_weight");
  }
  if (plan.resamples < 1) throw Error("n_resamples must be at least 1");
  Call call(options.execution);
  const Scratch scratch;
  Observations sample =
      usable_sample(scratch, data, options, plan.whole_groups, "permutation_test");
  const Estimator& estimator = estimator_for(as_tuned(options, plan));
  const Index k = estimator.layout(sample, options).components;
  // Each side's views depend on its own rows alone, so no order changes them.
  sample = with_fitted_views(scratch, sample, select_rows(scratch, sample, false));
  const SamplingUnits blocks(scratch, sample, plan.groups, "blocks");
  std::optional<Pairings> pairings;
  if (Pairings::needed(plan)) pairings.emplace(scratch, sample, plan);
  const Index count = pairings ? pairings->count() : plan.resamples;
  if (work_of(count, k) > 1e17) throw std::bad_alloc();
  PermutationTest out{
      std::vector<double>(k), std::vector<double>(k, 1.0), std::vector<double>(count * k), {}};
  const Resampling tuning{.fold_seed = plan.fold_seed,
                          .groups = plan.whole_groups,
                          .memory = plan.memory,
                          .over = plan.over,
                          .tuned_sides = plan.tuned_sides};
  const auto retest = [&](const Design& design, const Matrix<double>& results) {
    as_array(results).col(0) = -1;
    design.test_each_order(design.sample, results, 0, [&](const Observations& moved) {
      return best_tuned_score(moved, options, tuning);
    });
  };
  const auto test = [&](const Observations& rows, const SamplingUnits* within, Index first,
                        Index last) {
    const Design design{rows, options.sets, plan, within, pairings ? &*pairings : nullptr,
                        call, retest};
    const Options own = plan.tune_penalties ? with_tuned_penalties(rows, options, tuning) : options;
    record_steps(estimator.test_steps(scratch, design, own, last), first, out);
  };
  if (plan.groups.count == 0) {
    test(sample, nullptr, 0, k);
    return out;
  }

  // Shuffling within blocks is exact for the first step. But removing confounds or earlier pairs
  // would smear the blocks' means over their rows, so those steps need the means removed first.
  if (blocks.count == sample.rows.count) {
    throw Error(
        "no label of blocks has two rows, so nothing can be shuffled; blocks label the rows that "
        "may be exchanged");
  }
  const Index exact = data.confounds.cols == 0 && !pairings ? 1 : 0;
  if (exact > 0) test(sample, nullptr, 0, exact);
  if (exact == k) return out;
  try {
    test(centred_within(scratch, sample, blocks), &blocks, exact, k);
  } catch (Error& error) {
    if (exact > 0) {
      return out;  // Too little varies within blocks for a later step to find anything.
    }
    error.prefix("within the blocks: ");
    throw;
  }
  return out;
}

}  // namespace cancor
