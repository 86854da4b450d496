// The stepwise permutation test of Winkler, Renaud, Smith and Nichols (NeuroImage, 2020).
#include "data/groups.hpp"
#include "fitting/batch.hpp"
#include "fitting/side.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "resampling/complement.hpp"
#include "resampling/folds.hpp"
#include "resampling/random.hpp"
#include "resampling/tune.hpp"
#include "runtime/parallel.hpp"
#include "stages/conclude.hpp"
#include "stages/pairs.hpp"

namespace cancor {
namespace {

/// Both sides' whitened scores, with the tested pairs as their first columns.
struct Variates {
  std::array<Matrix<double>, 2> scores;
  Index steps;
  double to_correlation;  // Turns a singular value of their product into a penalised correlation.
};

/// The vectors, followed by a basis of what they leave of their space.
Matrix<double> completed(Arena& arena, const Matrix<double>& vectors) {
  const Index size = vectors.rows;
  const auto rows = matrix(arena, size, size);
  transpose(vectors, rows.top(vectors.cols));
  if (const Index rest = size - vectors.cols; rest > 0) {
    const auto projector = zeros(arena, size, size);
    for (Index i = 0; i < size; ++i) projector(i, i) = 1;
    multiply(projector, vectors, rows.top(vectors.cols), {Update::subtract});
    transpose(symmetric_eigen(arena, projector, rest, rest).vectors,
              rows.middle_rows(vectors.cols, rest));
  }
  return transposed_copy(arena, rows);
}

Variates variates_of(Arena& arena, const std::array<Axes, 2>& axes,
                     const std::array<double, 2>& regs, Index k) {
  const Index rank = std::min(axes[0].rank(), axes[1].rank());
  Variates out{{}, std::min(k, rank), 1};
  for (const int s : {0, 1}) {
    const auto penalty =
        penalty_of(regs[s], axes[s].scaled, axes[s].columns.std, axes[s].columns.size());
    double* factors = shrink_factors(arena, axes[s], regs[s]);
    // Under a huge penalty L would round to 1. Any fixed scale leaves the test valid.
    const double scale = max(sqrt(penalty.keep), 0.03 / factors[0]);
    for (Index i = 0; i < axes[s].rank(); ++i) factors[i] *= scale;
    out.to_correlation *= penalty.reported / scale;
    out.scores[s] = copied(arena, axes[s].basis);
    scale_columns(out.scores[s], factors);
  }
  const auto pairs = leading_pairs(arena, cross_product(arena, out.scores[0], out.scores[1]),
                                   out.steps, work_of(rank), Wanted::vectors);
  for (const int s : {0, 1})
    out.scores[s] = product(arena, out.scores[s], completed(arena, pairs.vectors[s]));
  return out;
}

/// x' y[order], with no more columns than rows.
Matrix<double> permuted_product(Arena& arena, const Variates& variates, const Index* order) {
  const auto& [x, y] = variates.scores;
  const auto out = matrix(arena, x.cols, y.cols);
  for (Index first = 0; first < x.rows; first += block_rows) {
    const Scratch scratch(arena);
    const Index count = std::min(block_rows, x.rows - first);
    multiply(out, transposed(x.middle_rows(first, count)),
             take_rows(scratch, y, {count, order + first}),
             {first == 0 ? Update::assign : Update::add});
    if (first % (256 * block_rows) == 255 * block_rows) checkpoint();
  }
  return out.cols > out.rows ? transposed_copy(arena, out) : out;
}

/// Sets out[j] = -ln det(I - C_j' C_j), where C_j is C less its first j rows and columns, and
/// out[steps] to the largest singular value of C.
///
/// That determinant is the one of [I C_j; C_j' I]. With the variates in reverse order these are
/// the leading minors of a single matrix, so one Cholesky factorisation gives every step.
template <class T>
void stepwise_statistics(const Matrix<T>& c, Index steps, T* out) {
  const Scratch scratch;
  const auto untested = c.middle_rows(steps, c.rows - steps);
  const auto square = cross_product(scratch, untested, untested, {.result = Part::lower});
  const Index size = c.cols + steps;
  const auto place = [&](Index j) { return j < steps ? size - 1 - 2 * j : c.cols - 1 - j; };
  const auto joint = zeros<T>(scratch, size, size);
  for (Index i = 0; i < c.cols; ++i) {
    for (Index j = 0; j <= i; ++j)
      joint(place(i), place(j)) = joint(place(j), place(i)) = -square(i, j);
    for (Index j = 0; j < steps; ++j)
      joint(place(i), place(j) - 1) = joint(place(j) - 1, place(i)) = c(j, i);
  }
  for (Index i = 0; i < size; ++i) joint(i, i) += 1.0;
  const auto upper = cholesky(scratch, joint, 0).upper;
  T total = 0.0;
  for (Index i = 0; i < c.cols - steps; ++i) total -= 2.0 * log(upper(i, i));
  for (Index j = steps - 1; j >= 0; --j) {
    total -= 2.0 * log(upper(place(j), place(j)) * upper(place(j) - 1, place(j) - 1));
    out[j] = max(total, 0.0);
  }
  multiply(square, transposed(c.top(steps)), c.top(steps),
           {.update = Update::add, .result = Part::lower});
  out[steps] = sqrt(max(symmetric_eigen(scratch, square, 1, 0).values[0], 0.0));
}

/// Shuffles coordinates within their blocks.
class Shuffler {
 public:
  Shuffler(Arena& arena, const Sample& sample, const Selection& kept, const Resampling& plan)
      : count_(kept.count), seed_(plan.seed) {
    if (plan.groups.count == 0) return;
    Index* rows = arena.take<Index>(count_);
    for (Index i = 0; i < count_; ++i) rows[i] = sample.rows.source(kept.source(i));
    blocks_.emplace(arena, plan.groups, Selection{count_, rows}, sample.sides[0].rows, "blocks");
    for (Index b = 0; b < blocks_->count(); ++b) {
      if ((*blocks_)[b].count > 1) return;
    }
    throw Error(
        "no label of blocks has two rows, so nothing can be shuffled; blocks label the rows that "
        "may be exchanged");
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
    Index reached = 0;  // Rounding must not break a tie, as discrete data have many.
    for (Index i = 0; i < count; ++i)
      reached += results(i, j) >= results(0, j) * (1 - 1e-9) - 1e-14;
    out.pvalues[j] = max(work_of(reached) / work_of(count), j > 0 ? out.pvalues[j - 1] : 0);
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
  std::array<Axes, 2> axes;
  std::array<double, 2> regs{};
  for (const int s : {0, 1}) {
    Ridge ridge = ridge_of(options, s);
    if (plan.tune_penalties) ridge.value = 1;
    const Examined examined = examine(scratch, problem.sides[s], problem.facts, ridge);
    axes[s] = axes_over_rows(scratch, examined, accurate_limit);
    axes[s].basis = complement.reduce(scratch, axes[s].basis);
    regs[s] = examined.reg;
  }
  require_solvable({work_of(axes[0].rank()), work_of(axes[1].rank())}, regs,
                   problem.facts.dimension);

  const Index count = plan.resamples + 1;
  const Index rank = std::min(axes[0].rank(), axes[1].rank());
  const Index steps = std::min(k, rank);
  const auto results = matrix(scratch, count, steps + 1);
  const double reading =
      work_of(sample.rows.count, 2 * axes[0].rank() * round_up(axes[1].rank(), lanes) + 300);
  const double solving = 2e4 + work_of(10, rank, rank, axes[0].rank() + axes[1].rank());
  const auto test_alone = [&](Arena& arena, const Variates& variates, const Index* order, Index i) {
    stepwise_statistics(permuted_product(arena, variates, order), steps, results.row(i));
    results(i, steps) *= variates.to_correlation;
    call.advance(1);
  };

  if (plan.tune_penalties) {
    const auto y = complement.reduce(scratch, residuals_of(scratch, problem.sides[1]));
    parallel_for(count, infinity, [&](Index i) {
      const Scratch local;
      const Index* order = shuffler.order(local, i);
      const Sample permuted =
          i == 0 ? sample
                 : with_y(local, sample,
                          complement.restore(local, take_rows(local, y, {y.rows, order})),
                          axes[1].columns);
      const Options tuned = with_tuned_penalties(permuted, options, {.fold_seed = plan.fold_seed});
      test_alone(local, variates_of(local, axes, {tuned.x.value, tuned.y.value}, k), order, i);
    });
    return summarise(results, steps, k);
  }

  const Variates variates = variates_of(scratch, axes, regs, k);
  const Index group = std::max(axes[0].rank(), axes[1].rank()) <= widest_in_lanes ? lanes : 1;
  parallel_over_problems(
      ceil_div(count, group), work_of(count, reading + solving), [&](Index task) {
        const Scratch local;
        if (group == 1) return test_alone(local, variates, shuffler.order(local, task), task);
        LaneSources products;
        std::array<double*, lanes> targets{};
        const Index size = std::min(lanes, count - task * lanes);
        for (Index l = 0; l < size; ++l) {
          products[l] = permuted_product(local, variates, shuffler.order(local, task * lanes + l));
          targets[l] = results.row(task * lanes + l);
        }
        std::fill(products.begin() + size, products.end(), products[0]);
        Pack* statistics = local->take<Pack>(steps + 1);
        stepwise_statistics(gather(local, products), steps, statistics);
        statistics[steps] *= variates.to_correlation;
        scatter(statistics, steps + 1, targets);
        call.advance(size);
      });
  return summarise(results, steps, k);
}

}  // namespace cancor
