#include "fitting/one_view.hpp"
#include "models/ridge/refitted.hpp"
#include "models/ridge/ridge.hpp"
#include "pairs/degeneracy.hpp"
#include "resampling/shuffling.hpp"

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
  Shuffled(Arena& arena, const Design& design, const Options& options)
      : design_(design),
        problem_(open_problem(arena, design.sample, false)),
        dimension_(problem_.sample_size.dimension -
                   (design.blocks == nullptr ? 0 : work_of(design.blocks->count - 1))) {
    for (const int s : {0, 1}) {
      const double pca = options.features[s].pca;
      Ridge ridge = ridge_of(options, s);
      const bool in_units =
          pca > 0 && ridge.value == 0 && !ridge.scale;  // Which need no penalty to count.
      ridge.value += indicator(in_units);
      ViewProducts examined = view_products(arena, problem_.sides[s], problem_.sample_size, ridge);
      examined.reg -= indicator(in_units);
      sides_[s] = principal_scores(arena, examined, default_tolerance, pca);
      regs_[s] = examined.reg;
      ranks_[s] = work_of(sides_[s].axes.rank());
    }
    require_solvable(ranks_, regs_, dimension_);
  }

  Matrix<double> test(Arena& arena, Index k) const {
    const Index steps = std::min({k, sides_[0].axes.rank(), sides_[1].axes.rank()});
    const auto results = design_.results(arena, steps);
    const Variates variates = variates_of(arena, sides_, regs_, steps);
    const bool screened = design_.pairings == nullptr && !design_.plan.roy;
    if (screened) shuffle(variates, {}, results);
    for (Index step = 0; step < steps; ++step) {
      if (!screened || (step > 0 && !settled(results, step))) {
        test_step(variates, step, results);
      }
      if (!design_.goes_on(results, step)) break;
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
               const Matrix<double>& results) const {
    const Scratch scratch;
    const Complement complement(scratch, problem_.sides[0], design_.blocks, directions);
    const Shuffler shuffler(scratch, design_.sample, complement, design_.plan);
    Variates reduced = variates;
    reduced.scores = {complement.reduce(scratch, variates.scores[0]),
                      shuffler.source(scratch, complement.reduce(scratch, variates.scores[1]))};
    test_all(reduced, shuffler, results, design_.call);
  }

  /// Tests one step, with the earlier pairs removed as confounds are.
  void test_step(const Variates& variates, Index step, const Matrix<double>& results) const {
    const Scratch scratch;
    const Matrix<double>& confounds = problem_.sides[0].confound_basis;
    const Index n = design_.sample.rows.count;
    const auto removed = zeros(scratch, step + confounds.cols, n);
    for (Index s = 0; s < 2 && step > 0; ++s) {
      const auto rows = transposed_copy(scratch, variates.scores[s].left(step));
      for (Index j = 0; j < step; ++j) {
        add_row(removed, j, inverse_root(dot(rows.row(j), rows.row(j), n)), rows, j);
      }
    }
    const Variates rest = after(scratch, variates, step, step == 0 || design_.plan.roy);
    const auto own = matrix(scratch, results.rows, 2);
    if (design_.pairings == nullptr) {
      shuffle(rest, removed.top(step), own);
    } else {
      if (confounds.cols > 0) transpose(confounds, removed.middle_rows(step, confounds.cols));
      const Refitted refitted(scratch, rest, removed, *design_.pairings);
      if (step == 0) require_enough_for_shifts(refitted.dimension());
      parallel_over_problems(own.rows, work_of(own.rows, work_of_one(rest)), [&](Index i) {
        refitted.test(i, own.row(i));
        design_.call.advance(i == 0 ? 0 : 1);
      });
    }
    for (Index i = 0; i < results.rows; ++i) {
      results(i, step) = design_.plan.roy ? own(i, 1) / variates.to_correlation : own(i, 0);
      if (step == 0) results(i, variates.steps) = own(i, 1);
    }
  }

  void require_enough_for_shifts(double dimension) const {
    if (design_.plan.memory == 0 || solvable(ranks_, regs_, dimension)) return;
    throw DegenerateError(
        "the rows are a series, so the test shifts the middle half of them, which is too few for "
        "these columns; use a penalty, such as reg=\"auto\", or rows=\"independent\" if they are");
  }

  const Design& design_;
  CentredData problem_;
  double dimension_;
  std::array<PrincipalScores, 2> sides_;
  std::array<double, 2> regs_{};
  std::array<double, 2> ranks_{};
};

}  // namespace

Matrix<double> RidgeCca::test_steps(Arena& arena, const Design& design, const Options& options,
                                    Index steps) const {
  return Shuffled(arena, design, options).test(arena, steps);
}

}  // namespace cancor
