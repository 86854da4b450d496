#include "resampling/aligner.hpp"
#include "resampling/estimator.hpp"

namespace cancor {
namespace {

/// Each row's scores in the first fold that holds it out.
class RowScores {
 public:
  RowScores(Arena& arena, const Folds& folds, Index rows, const Layout& layout,
            std::array<std::vector<double>, 2>& scores)
      : folds_(folds),
        pairs_(layout.components),
        widths_{pairs_, score_count(layout, 1)},
        owner_(arena.filled<Index>(rows, -1)),
        scores_(scores) {
    for (const int s : {0, 1}) scores[s].assign(rows * widths_[s], not_a_number);
    for (Index fold = folds.count() - 1; fold >= 0; --fold) {
      const Scratch scratch(arena);
      const Selection test = folds.test(scratch, fold).rows;
      for (Index i = 0; i < test.count; ++i) owner_[test.source(i)] = fold;
    }
  }

  void store(Index fold, int side, const Selection& test, Index first,
             const Matrix<double>& values) const {
    for (Index i = 0; i < values.rows; ++i) {
      const Index row = test.source(first + i);
      if (owner_[row] == fold)
        std::copy_n(values.row(i), widths_[side], &scores_[side][row * widths_[side]]);
    }
  }

  /// Reverses the pairs of a fold whose similarity to the reference is negative.
  void orient(Index fold, const double* similarities) const {
    if ((as_vector(similarities, pairs_) >= 0).all()) return;
    const Scratch scratch;
    const Selection test = folds_.test(scratch, fold).rows;
    for (Index i = 0; i < test.count; ++i) {
      const Index row = test.source(i);
      if (owner_[row] != fold) continue;
      owner_[row] = -1;  // Given splits may list a row twice.
      for (const int s : {0, 1}) {
        for (Index c = 0; c < widths_[s]; ++c)
          scores_[s][row * widths_[s] + c] *= similarities[c % pairs_] < 0 ? -1 : 1;
      }
    }
  }

 private:
  const Folds& folds_;
  Index pairs_;
  std::array<Index, 2> widths_;
  Index* owner_;
  std::array<std::vector<double>, 2>& scores_;
};

}  // namespace

CrossValidation cross_validate(const Data& data, const Options& options, const Resampling& plan) {
  Call call(options.execution);
  const Scratch scratch;
  const Observations sample = usable_sample(scratch, data, options, plan.groups, "cross_validate");
  const Options typical = as_tuned(options, plan);
  const Estimator& estimator = estimator_for(typical);
  const Layout layout = estimator.layout(sample, typical);
  const Index k = layout.components;
  const Folds folds(scratch, sample, plan);
  // A named solver has no other route to turn to, so it needs sums that have lost no digits.
  const Training training(
      scratch, sample, folds,
      [&](const CentredData& whole) { return demands_of(options, whole, k); },
      options.solver == Solver::automatic && estimator.solves_from_sums(typical));
  HeldOut held_out(folds.count(), k);
  CrossValidation out;
  const Index sets = std::max<Index>(layout.extras.sets, 2);
  out.fold_regs.resize(sets * folds.count());
  const RowScores row_scores(scratch, folds, data.x.rows, layout, out.scores);

  const Index round = std::min(folds.count(), std::clamp<Index>(2'000'000 / layout.size, 5, 1024));
  double* records = scratch->take<double>(round * layout.size);
  const auto fit_and_score = [&](Index fold, Arena& arena) {
    const Options own = plan.tune_penalties
                            ? with_tuned_penalties(folds.train(arena, fold), options, plan)
                            : options;
    double* record = records + fold % round * layout.size;
    if (!training.solve_from_sums(fold, own, layout, record)) {
      CentredData problem = training.open(arena, fold);
      estimator.solve(arena, problem, own, layout, record);
    }
    for (Index s = 0; s < sets; ++s)
      out.fold_regs[sets * fold + s] =
          record[s < 2 ? layout.sides[s].reg : layout.sets + 3 * s + 2];
    const TestRows test = folds.held_out(arena, fold);
    const auto store = [&](int side, Index first, const Matrix<double>& values) {
      row_scores.store(fold, side, test.rows, first, values);
    };
    const ScoreSink sink(store);
    held_out.describe(fold, test);
    held_out.record(fold, test.score(arena, record, layout, &sink), 0, k);
    call.advance(1);
  };
  std::optional<Aligner> aligner;
  for (Index first = 0; first < folds.count(); first += round) {
    folds.for_each(fitting_work(sample) * (plan.tune_penalties ? 100 : 1), fit_and_score, first,
                   round);
    if (!aligner) aligner.emplace(scratch, sample, records, layout, layout);
    for (Index i = 0; i < std::min(round, folds.count() - first); ++i) {
      const Scratch local;
      row_scores.orient(first + i, aligner->similarities(local, records + i * layout.size));
    }
  }
  out.pooled = held_out.pooled();
  for (Index c = 0; c < k; ++c) out.correlations.push_back(held_out.overall(c));
  for (Index i = 0; i < folds.count() * k; ++i) {
    out.fold_correlations.push_back(held_out.in_fold(i / k, i % k));
  }
  return out;
}

}  // namespace cancor
