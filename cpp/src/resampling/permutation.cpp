// The stepwise permutation test of Winkler, Renaud, Smith and Nichols (NeuroImage, 2020).
#include "data/groups.hpp"
#include "fitting/problem.hpp"
#include "fitting/side.hpp"
#include "resampling/folds.hpp"
#include "resampling/random.hpp"
#include "resampling/stepwise.hpp"
#include "resampling/tune.hpp"
#include "runtime/parallel.hpp"
#include "stages/conclude.hpp"

namespace cancor {
namespace {

/// Shuffles coordinates within their blocks.
class Shuffler {
 public:
  Shuffler(Arena& arena, const Sample& sample, const Selection& kept, const Resampling& plan)
      : count_(kept.count), seed_(plan.seed) {
    if (plan.groups.count == 0) return;
    Index* rows = arena.take<Index>(count_);
    for (Index i = 0; i < count_; ++i) rows[i] = sample.rows.source(kept.source(i));
    blocks_.emplace(arena, plan.groups, Selection{count_, rows}, sample.sides[0].rows, "blocks");
  }

  bool moves_anything() const {
    for (Index b = 0; blocks_ && b < blocks_->count(); ++b) {
      if ((*blocks_)[b].count > 1) return true;
    }
    return !blocks_;
  }

  /// Permutation 0 is the identity.
  const Index* order(Arena& arena, Index permutation) const {
    Index* out = arena.take<Index>(count_);
    std::iota(out, out + count_, 0);
    if (permutation == 0) return out;
    Random random(seed_, permutation);
    if (!blocks_) random.shuffle(out, count_);
    for (Index b = 0; blocks_ && b < blocks_->count(); ++b) {
      const Selection members = (*blocks_)[b];
      for (Index i = members.count - 1; i > 0; --i)
        std::swap(out[members.index[i]], out[members.index[random.below(i + 1)]]);
    }
    return out;
  }

 private:
  Index count_;
  std::uint64_t seed_;
  std::optional<Groups> blocks_;
};

/// The reader's rows in the data's own units, as a matrix.
Matrix<double> residuals_of(Arena& arena, const Reader& reader) {
  double* gain = zero_vector(arena, reader.table.cols);
  for (Index j = 0; j < reader.table.cols; ++j) gain[j] = 1 / reader.state(State::scale, j);
  const auto out = matrix(arena, reader.rows.count, reader.table.cols);
  reader.standardised(reader.state, gain).load(0, 0, out);
  return out;
}

/// The sample with Y replaced by `values`, which has a row for each selected one.
Sample with_y(Arena& arena, Sample sample, const Matrix<double>& values,
              const Columns<double>& columns) {
  const auto table = matrix(arena, sample.sides[1].rows, values.cols);
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.cols; ++j)
      table(sample.rows.source(i), j) = columns.gain[j] > 0 ? values(i, j) : 0;
  }
  sample.sides[1] = {table.data, table.rows, table.cols, table.stride * Index{sizeof(double)},
                     sizeof(double)};
  return sample;
}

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
                           for (Index l = 0; l < size; ++l)
                             orders[l] = shuffler.order(scratch, task * group + l);
                           test_orders(variates, std::span(orders).first(size),
                                       results.middle_rows(task * group, size));
                           call.advance(task == 0 ? size - 1 : size);
                         });
}

/// The share of rows, the observed first one among them, whose statistic reaches its.
double share_reaching(const Matrix<double>& results, Index step) {
  Index reached = 0;  // Rounding must not break a tie, as discrete data have many.
  for (Index i = 0; i < results.rows; ++i)
    reached += results(i, step) >= results(0, step) * (1 - 1e-9) - 1e-14;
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
  Variates rest{{}, 1, 1};
  for (const int s : {0, 1}) {
    rest.scores[s] = copied(scratch, variates.scores[s]);
    const auto rows = transposed_copy(scratch, variates.scores[s].left(variates.steps));
    for (Index j = 0; j < rows.rows; ++j)
      add_row(pairs, j, inverse_root(dot(rows.row(j), rows.row(j), n)), rows, j);
  }
  const auto own = matrix(scratch, results.rows, 2);
  for (Index step = 1; step < variates.steps && share_reaching(results, step - 1) <= 0.5; ++step) {
    for (const auto& scores : rest.scores) {
      for (Index i = 0; i < n; ++i) scores(i, step - 1) = 0;
    }
    const Scratch local;
    const Complement complement(local, reader, pairs.top(step));
    test_all(rest.reduced(local, complement), Shuffler(local, sample, complement.kept(), plan), own,
             call);
    for (Index i = 0; i < results.rows; ++i) results(i, step) = own(i, 0);
  }
}

PermutationTest summarise(const Matrix<double>& results, Index steps, Index k) {
  const Index count = results.rows;
  PermutationTest out{std::vector<double>(k),
                      std::vector<double>(k, 1.0),
                      std::vector<double>((count - 1) * k),
                      {}};
  for (Index i = 1; i < count; ++i) {
    std::copy_n(results.row(i), steps, &out.null_statistics[(i - 1) * k]);
    out.null_correlations.push_back(results(i, steps));
  }
  for (Index j = 0; j < steps; ++j) {
    out.statistics[j] = results(0, j);
    out.pvalues[j] = max(share_reaching(results, j), j > 0 ? out.pvalues[j - 1] : 0);
  }
  return out;
}

}  // namespace

PermutationTest permutation_test(const Data& data, const Options& options, const Resampling& plan) {
  if (data.weights.cols > 0)
    throw Error(
        "weighted rows are not exchangeable; repeat the rows instead of passing sample_weight");
  if (plan.resamples < 1) throw Error("n_resamples must be at least 1");
  Call call(options.execution);
  const Scratch scratch;
  const Sample sample = usable_sample(scratch, data, options, "permutation_test");
  const Index k = checked_components(options, data.x.cols, data.y.cols, work_of(data.x.rows));
  Problem problem = open_problem(scratch, sample, false);
  const Complement complement(scratch, problem.sides[0]);
  const Shuffler shuffler(scratch, sample, complement.kept(), plan);
  if (!shuffler.moves_anything()) {
    throw Error(
        "no label of blocks has two rows, so nothing can be shuffled; blocks label the rows that "
        "may be exchanged");
  }
  const Resampling tuning{.fold_seed = plan.fold_seed};
  const Options observed =
      plan.tune_penalties ? with_tuned_penalties(sample, options, tuning) : options;
  std::array<Axes, 2> axes;
  std::array<double, 2> regs{};
  for (const int s : {0, 1}) {
    const Examined examined =
        examine(scratch, problem.sides[s], problem.facts, s == 0 ? observed.x : observed.y);
    axes[s] = axes_over_rows(scratch, examined, accurate_limit);
    regs[s] = examined.reg;
  }
  const std::array ranks{work_of(axes[0].rank()), work_of(axes[1].rank())};
  require_solvable(ranks, regs, problem.facts.dimension);

  const Index steps = std::min({k, axes[0].rank(), axes[1].rank()});
  const auto results = matrix(scratch, plan.resamples + 1, steps + 1);
  const Variates variates = variates_of(scratch, axes, regs, steps);
  test_all(variates.reduced(scratch, complement), shuffler,
           results.top(plan.tune_penalties ? 1 : results.rows), call);
  if (plan.tune_penalties) {
    const auto y = complement.reduce(scratch, residuals_of(scratch, problem.sides[1]));
    parallel_for(plan.resamples, infinity, [&](Index i) {
      const Scratch local;
      const std::array order{shuffler.order(local, i + 1)};
      const auto shuffled = complement.restore(local, take_rows(local, y, {y.rows, order[0]}));
      const Options tuned =
          with_tuned_penalties(with_y(local, sample, shuffled, axes[1].columns), options, tuning);
      test_orders(variates_of(local, axes, {tuned.x.value, tuned.y.value}, steps)
                      .reduced(local, complement),
                  order, results.middle_rows(i + 1, 1));
      call.advance(1);
    });
  }
  if (regs[0] + regs[1] > 0 || ranks[0] + ranks[1] > problem.facts.dimension / 4) {
    retest_later_steps(variates, sample, problem.sides[0], plan, results, call);
  }
  return summarise(results, steps, k);
}

}  // namespace cancor
