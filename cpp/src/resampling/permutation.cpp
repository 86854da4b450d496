// The stepwise permutation test of Winkler, Renaud, Smith and Nichols (NeuroImage, 2020).
#include "fitting/problem.hpp"
#include "fitting/side.hpp"
#include "pairs/degeneracy.hpp"
#include "resampling/shuffling.hpp"
#include "resampling/stepwise.hpp"
#include "resampling/tune.hpp"
#include "resampling/units.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// Tests the identity and each permutation, a row of `results` for each.
void test_all(const Variates& variates, const Shuffler& shuffler, const Matrix<double>& results,
              Call& call) {
  const auto& [x, y] = variates.scores;
  const double work = work_of(x.rows, 2 * x.cols * y.stride + 300) + 2e4 +
                      work_of(10, x.cols, y.cols, std::min(x.cols, y.cols));
  const Index group = orders_at_once(variates);
  parallel_over_problems(ceil_div(results.rows, group), work_of(results.rows, work),
                         [&](Index task) {
                           const Scratch scratch;
                           const Index size = std::min(group, results.rows - task * group);
                           std::array<const Index*, lanes> orders{};
                           for (Index l = 0; l < size; ++l) {
                             orders[l] = shuffler.order(scratch, task * group + l);
                           }
                           test_orders(variates, std::span(orders).first(size),
                                       results.middle_rows(task * group, size));
                           call.advance(task == 0 ? size - 1 : size);
                         });
}

/// The share of rows, the observed first one among them, whose statistic reaches its.
double share_reaching(const Matrix<double>& results, Index step) {
  Index reached = 0;  // Rounding must not break a tie, as discrete data have many.
  for (Index i = 0; i < results.rows; ++i) {
    reached += results(i, step) >= results(0, step) * (1 - 1e-9) - 1e-14;
  }
  return work_of(reached) / work_of(results.rows);
}

/// What is left of both sides avoids the earlier pairs, and a plain shuffle undoes that alignment.
/// Where the sides fill much of the rows' space, null pairs then look real. So later steps are
/// tested again, with the earlier pairs removed as confounds are, until the p-value passes a half.
void retest_later_steps(const Variates& variates, const Sample& sample, const Reader& reader,
                        const Resampling& plan, const Matrix<double>& results, Call& call) {
  const Scratch scratch;
  const Index n = reader.rows.count;
  const auto pairs = zeros(scratch, variates.steps, n);
  for (const int s : {0, 1}) {
    const auto rows = transposed_copy(scratch, variates.scores[s].left(variates.steps));
    for (Index j = 0; j < rows.rows; ++j) {
      add_row(pairs, j, inverse_root(dot(rows.row(j), rows.row(j), n)), rows, j);
    }
  }
  const auto own = matrix(scratch, results.rows, 2);
  for (Index step = 1; step < variates.steps && share_reaching(results, step - 1) <= 0.5; ++step) {
    const Scratch local;
    Variates rest{{}, 1, 0};
    for (const int s : {0, 1}) {
      const Matrix<double>& all = variates.scores[s];
      rest.scores[s] = matrix(local, n, all.cols - step);
      copy_exactly(all.block(0, step, n, all.cols - step), rest.scores[s]);
    }
    const Complement complement(local, reader, pairs.top(step));
    test_all(rest.reduced(local, complement), Shuffler(local, sample, complement.kept(), plan), own,
             call);
    for (Index i = 0; i < results.rows; ++i) results(i, step) = own(i, 0);
  }
}

/// A sample, made ready to be shuffled.
class Shuffled {
 public:
  /// `lost` dimensions are already gone from the sample's rows.
  Shuffled(Arena& arena, const Sample& sample, double lost, const Options& options,
           const Resampling& plan)
      : sample_(sample),
        plan_(plan),
        problem_(open_problem(arena, sample, false)),
        complement_(arena, problem_.sides[0]),
        shuffler_(arena, sample, complement_.kept(), plan),
        observed_(plan.tune_penalties ? tuned(sample, options) : options) {
    for (const int s : {0, 1}) {
      const Examined examined =
          examine(arena, problem_.sides[s], problem_.facts, ridge_of(observed_, s));
      sides_[s] = axes_over_rows(arena, examined, default_tolerance);
      regs_[s] = examined.reg;
    }
    const std::array ranks{work_of(sides_[0].axes.rank()), work_of(sides_[1].axes.rank())};
    const double dimension = problem_.facts.dimension - lost;
    require_solvable(ranks, regs_, dimension);
    crowded_ = regs_[0] + regs_[1] > 0 || ranks[0] + ranks[1] > dimension / 4;
  }

  /// A row for the identity and for each permutation: the statistic of each of the first k steps
  /// that the ranks allow, then the first correlation.
  Matrix<double> test(Arena& arena, Index k, Call& call) const {
    const Index steps = std::min({k, sides_[0].axes.rank(), sides_[1].axes.rank()});
    const auto results = matrix(arena, plan_.resamples + 1, steps + 1);
    const Variates variates = variates_of(arena, sides_, regs_, steps);
    test_all(variates.reduced(arena, complement_), shuffler_,
             results.top(plan_.tune_penalties ? 1 : results.rows), call);
    if (plan_.tune_penalties) test_retuned(results, call);
    if (crowded_) retest_later_steps(variates, sample_, problem_.sides[0], plan_, results, call);
    return results;
  }

 private:
  Options tuned(const Sample& sample, const Options& options) const {
    return with_tuned_penalties(sample, options, {.fold_seed = plan_.fold_seed});
  }

  /// Tests each permutation under the penalties that are tuned on it.
  void test_retuned(const Matrix<double>& results, Call& call) const {
    const Scratch scratch;
    const auto y = complement_.reduce(scratch, residuals_of(scratch, problem_.sides[1]));
    parallel_for(plan_.resamples, infinity, [&](Index i) {
      const Scratch local;
      const std::array order{shuffler_.order(local, i + 1)};
      const auto shuffled = complement_.restore(local, take_rows(local, y, {y.rows, order[0]}));
      Options own;
      try {
        own = tuned(with_y(local, sample_, shuffled, sides_[1].axes.columns), observed_);
      } catch (const Error&) {
        own = observed_;  // A shuffle can put every case of a rare outcome into one fold.
      }
      const Variates variates =
          variates_of(local, sides_, {own.x.value, own.y.value}, results.cols - 1);
      test_orders(variates.reduced(local, complement_), order, results.middle_rows(i + 1, 1));
      call.advance(1);
    });
  }

  Sample sample_;
  const Resampling& plan_;
  Problem problem_;
  Complement complement_;
  Shuffler shuffler_;
  Options observed_;
  std::array<AxesOverRows, 2> sides_;
  std::array<double, 2> regs_{};
  bool crowded_ = false;  // Whether later steps need a test of their own.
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
  if (work_of(plan.resamples, k) > 1e17) throw std::bad_alloc();
  PermutationTest out{std::vector<double>(k),
                      std::vector<double>(k, 1.0),
                      std::vector<double>(plan.resamples * k),
                      {}};
  const auto test = [&](const Sample& rows, double lost, Index first, Index last) {
    record_steps(Shuffled(scratch, rows, lost, options, plan).test(scratch, last, call), first,
                 out);
  };
  if (plan.groups.count == 0) {
    test(sample, 0, 0, k);
    return out;
  }

  // Shuffling within blocks is exact for the first step. But removing confounds or earlier pairs
  // would smear the blocks' means over their rows, so those steps need the means removed first.
  const Units blocks(scratch, sample, plan.groups, "blocks");
  if (blocks.count == sample.rows.count) {
    throw Error(
        "no label of blocks has two rows, so nothing can be shuffled; blocks label the rows that "
        "may be exchanged");
  }
  const Index exact = data.confounds.cols == 0 ? 1 : 0;
  if (exact > 0) test(sample, 0, 0, exact);
  if (exact == k) return out;
  try {
    test(centred_within(scratch, sample, blocks), work_of(blocks.count - 1), exact, k);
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
