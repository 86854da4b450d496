// The stepwise permutation test of Winkler, Renaud, Smith and Nichols (NeuroImage, 2020).
#include "fitting/problem.hpp"
#include "fitting/side.hpp"
#include "pairs/degeneracy.hpp"
#include "resampling/refitted.hpp"
#include "resampling/shuffling.hpp"
#include "resampling/stepwise.hpp"
#include "resampling/tune.hpp"
#include "resampling/units.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

double work_of_one(const Variates& variates) {
  const auto& [x, y] = variates.scores;
  return work_of(x.rows, 2 * x.cols * y.stride + 300) + 2e4 +
         work_of(10, x.cols, y.cols, std::min(x.cols, y.cols));
}

/// Tests the identity and each permutation, a row of `results` for each.
void test_all(const Variates& variates, const Shuffler& shuffler, const Matrix<double>& results,
              Call& call) {
  const Index group = orders_at_once(variates);
  const double work = work_of(results.rows, work_of_one(variates));
  parallel_over_problems(ceil_div(results.rows, group), work, [&](Index task) {
    const Scratch scratch;
    const Index size = std::min(group, results.rows - task * group);
    std::array<const Index*, lanes> orders{};
    for (Index l = 0; l < size; ++l) orders[l] = shuffler.order(scratch, task * group + l);
    test_orders(variates, std::span(orders).first(size), results.middle_rows(task * group, size));
    call.advance(task == 0 ? size - 1 : size);
  });
}

/// The share of rows, the observed first one among them, whose statistic reaches its. One that was
/// not computed counts as reaching.
double share_reaching(const Matrix<double>& results, Index step) {
  // Rounding must not break a tie, as discrete data have many.
  const double least = results(0, step) * (results(0, step) > 0 ? 1 - 1e-9 : 1 + 1e-9) - 1e-14;
  Index below = 0;
  for (Index i = 0; i < results.rows; ++i) below += results(i, step) < least;
  return work_of(results.rows - below) / work_of(results.rows);
}

/// The variates without their first `step` pairs, as a problem of one step.
Variates after(Arena& arena, const Variates& variates, Index step, bool with_largest) {
  Variates rest{{}, 1, with_largest ? variates.to_correlation : 0};
  for (const int s : {0, 1}) {
    const Matrix<double>& all = variates.scores[s];
    rest.scores[s] = matrix(arena, all.rows, all.cols - step);
    copy_exactly(all.block(0, step, all.rows, all.cols - step), rest.scores[s]);
  }
  return rest;
}

/// A sample, made ready to be shuffled.
class Shuffled {
 public:
  /// The sample is already centred within `blocks`, if there are any.
  Shuffled(Arena& arena, const Sample& sample, const Units* blocks, const Pairings* pairings,
           const Options& options, const Resampling& plan)
      : sample_(sample),
        plan_(plan),
        blocks_(blocks),
        pairings_(pairings),
        problem_(open_problem(arena, sample, false)),
        tuning_plan_{
            .fold_seed = plan.fold_seed, .groups = plan.whole_groups, .memory = plan.memory},
        observed_(plan.tune_penalties ? with_tuned_penalties(sample, options, tuning_plan_)
                                      : options),
        dimension_(problem_.facts.dimension -
                   (blocks == nullptr ? 0 : work_of(blocks->count - 1))) {
    for (const int s : {0, 1}) {
      const Examined examined =
          examine(arena, problem_.sides[s], problem_.facts, ridge_of(observed_, s));
      sides_[s] = axes_over_rows(arena, examined, default_tolerance);
      regs_[s] = examined.reg;
      ranks_[s] = work_of(sides_[s].axes.rank());
    }
    require_solvable(ranks_, regs_, dimension_);
  }

  /// A row for the identity and for each permutation: the statistic of each of the first k steps
  /// that the ranks allow, then the first correlation.
  Matrix<double> test(Arena& arena, Index k, Call& call) const {
    const Index steps = std::min({k, sides_[0].axes.rank(), sides_[1].axes.rank()});
    const Index count = 1 + (pairings_ == nullptr ? plan_.resamples : pairings_->count());
    const auto results = matrix(arena, count, steps + 1);
    for (Index i = 0; i < count; ++i) std::fill_n(results.row(i), steps, not_a_number);
    const Variates variates = variates_of(arena, sides_, regs_, steps);
    const bool screened = pairings_ == nullptr && !plan_.roy;
    if (screened) shuffle(variates, {}, results, call);
    for (Index step = 0; step < steps; ++step) {
      if (!screened || (step > 0 && !settled(results, step))) {
        test_step(variates, step, results, call);
      }
      if (step == 0 && plan_.tune_penalties) test_retuned(results, call);
      if (share_reaching(results, step) > 0.5) break;
    }
    return results;
  }

 private:
  /// One pass of shuffles gives every step, but ignores that what is left of both sides avoids the
  /// earlier pairs, so null pairs look too strong. It settles a step that looks null even so, or
  /// that passes every shuffle by more than the lost dimensions, at most two a pair, could add.
  bool settled(const Matrix<double>& results, Index step) const {
    if (share_reaching(results, step) > 0.5) return true;
    const double room = dimension_ - (ranks_[0] + ranks_[1]) / 2;
    double largest = 0;
    for (Index i = 1; i < results.rows; ++i) largest = max(largest, results(i, step));
    return regs_[0] + regs_[1] == 0 &&
           results(0, step) * (room - 2 * work_of(step)) > room * largest;
  }

  void shuffle(const Variates& variates, const Matrix<double>& directions,
               const Matrix<double>& results, Call& call) const {
    const Scratch scratch;
    const Complement complement(scratch, problem_.sides[0], blocks_, directions);
    const Shuffler shuffler(scratch, sample_, complement, plan_);
    Variates reduced = variates;
    reduced.scores = {complement.reduce(scratch, variates.scores[0]),
                      shuffler.source(scratch, complement.reduce(scratch, variates.scores[1]))};
    test_all(reduced, shuffler, results, call);
  }

  /// Tests one step, with the earlier pairs removed as confounds are.
  void test_step(const Variates& variates, Index step, const Matrix<double>& results,
                 Call& call) const {
    const Scratch scratch;
    const Matrix<double>& confounds = problem_.sides[0].confound_basis;
    const Index n = sample_.rows.count;
    const auto removed = zeros(scratch, step + confounds.cols, n);
    for (Index s = 0; s < 2 && step > 0; ++s) {
      const auto rows = transposed_copy(scratch, variates.scores[s].left(step));
      for (Index j = 0; j < step; ++j) {
        add_row(removed, j, inverse_root(dot(rows.row(j), rows.row(j), n)), rows, j);
      }
    }
    const Variates rest = after(scratch, variates, step, step == 0 || plan_.roy);
    const auto own = matrix(scratch, results.rows, 2);
    if (pairings_ == nullptr) {
      shuffle(rest, removed.top(step), own, call);
    } else {
      if (confounds.cols > 0) transpose(confounds, removed.middle_rows(step, confounds.cols));
      const Refitted refitted(scratch, rest, removed, *pairings_);
      if (step == 0) require_enough_for_shifts(refitted.dimension());
      parallel_over_problems(own.rows, work_of(own.rows, work_of_one(rest)), [&](Index i) {
        refitted.test(i, own.row(i));
        call.advance(i == 0 ? 0 : 1);
      });
    }
    for (Index i = 0; i < results.rows; ++i) {
      results(i, step) = plan_.roy ? own(i, 1) / variates.to_correlation : own(i, 0);
      if (step == 0) results(i, variates.steps) = own(i, 1);
    }
  }

  void require_enough_for_shifts(double dimension) const {
    if (plan_.memory == 0 || solvable(ranks_, regs_, dimension)) return;
    throw DegenerateError(
        "the rows are a series, so the test shifts the middle half of them, which is too few for "
        "these columns; use a penalty, such as reg=\"auto\", or rows=\"independent\" if they are");
  }

  /// Makes the first step's statistic the best cross-validated score of each permutation.
  void test_retuned(const Matrix<double>& results, Call& call) const {
    const Scratch scratch;
    const auto y = residuals_of(scratch, problem_.sides[1]);
    if (pairings_ != nullptr) {
      Sample used = sample_;
      used.rows = sample_.rows.at(scratch, pairings_->x_rows());
      return tune_each(used, results, call, [&](Arena& arena, Index i) {
        return take_rows(arena, y, {used.rows.count, pairings_->y_rows(arena, i)});
      });
    }
    const Complement complement(scratch, problem_.sides[0], blocks_);
    const Shuffler shuffler(scratch, sample_, complement, plan_);
    const auto source = shuffler.source(scratch, complement.reduce(scratch, y));
    tune_each(sample_, results, call, [&](Arena& arena, Index i) {
      const Selection order{complement.kept().count, shuffler.order(arena, i)};
      return complement.restore(arena, take_rows(arena, source, order));
    });
  }

  void tune_each(const Sample& sample, const Matrix<double>& results, Call& call,
                 FunctionRef<Matrix<double>(Arena&, Index)> moved_y) const {
    parallel_for(results.rows, infinity, [&](Index i) {
      const Scratch scratch;
      const Sample moved = with_y(scratch, sample, moved_y(scratch, i), sides_[1].axes.columns);
      try {
        results(i, 0) = best_tuned_score(moved, observed_, tuning_plan_);
      } catch (const Error&) {
        if (i == 0) throw;
        results(i, 0) = -1;  // A shuffle can put every case of a rare outcome into one fold.
      }
      call.advance(i == 0 ? 0 : 1);
    });
  }

  Sample sample_;
  const Resampling& plan_;
  const Units* blocks_;
  const Pairings* pairings_;
  Problem problem_;
  Resampling tuning_plan_;
  Options observed_;
  double dimension_;
  std::array<AxesOverRows, 2> sides_;
  std::array<double, 2> regs_{};
  std::array<double, 2> ranks_{};
};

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
  const Sample sample = usable_sample(scratch, data, options, "permutation_test");
  const Index k = checked_components(options, data.x.cols, data.y.cols, work_of(data.x.rows));
  const Units blocks(scratch, sample, plan.groups, "blocks");
  std::optional<Pairings> pairings;
  if (Pairings::needed(plan)) pairings.emplace(scratch, sample, plan);
  const Index count = pairings ? pairings->count() : plan.resamples;
  if (work_of(count, k) > 1e17) throw std::bad_alloc();
  PermutationTest out{
      std::vector<double>(k), std::vector<double>(k, 1.0), std::vector<double>(count * k), {}};
  const auto test = [&](const Sample& rows, const Units* within, Index first, Index last) {
    const Shuffled shuffled(scratch, rows, within, pairings ? &*pairings : nullptr, options, plan);
    record_steps(shuffled.test(scratch, last, call), first, out);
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
