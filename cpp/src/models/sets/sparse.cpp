// Each set in turn takes the best weights for the others' scores. The problem is not convex, so the
// start matters: PMA's is always among them.
#include <deque>

#include "cancor/error.hpp"
#include "linalg/cholesky.hpp"
#include "models/sets/dense.hpp"
#include "models/sets/estimators.hpp"
#include "models/sets/sparse_step.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

using Scores = std::vector<RowVector>;  // One for each set.

constexpr Index most_rounds = 20'000;
constexpr Index plain_rounds = 12;  // Which choose the optimum; momentum then only hastens.
// A count of weights has no one objective, and its rounds can circle. Damping mostly ends that;
// where no bound gives the count, the columns in hand are kept.
constexpr Index first_damped_round = 100;
constexpr Index last_choosing_round = 1000;

struct Solution {
  std::vector<Entries> weights;
  Scores scores;
  double objective = -infinity;
  bool circled = false;

  bool beats(const Solution& other) const {
    if (circled != other.circled && !weights.empty() && !other.weights.empty()) return !circled;
    return objective > other.objective + 1e-9;
  }
};

/// The leading scores of the dense problem, under the sets' own penalties or else infinite ones.
Scores dense_start(const std::vector<ColumnSet>& sets, bool penalties, double dimension) {
  const Scratch scratch;
  std::vector<Matrix<double>> roots;
  for (ColumnSet set : sets) {
    if (penalties && set.ridge.value < infinity) {
      if (work_of(set.z.rows) >= dimension && set.ridge.value == 0) set.ridge.value = 0.1;
      roots.push_back(whiten_set(scratch, set, dimension).scores);
    } else if (set.z.rows <= set.z.cols) {
      roots.push_back(set.z);
    } else {
      const auto products = gram_of_rows(scratch, set.z);
      for (Index j = 0; j < products.rows; ++j) products(j, j) += 1e-13 * work_of(set.z.rows);
      roots.push_back(cholesky(scratch, products, 0.0).upper);
    }
  }
  const JointPairs pairs = joint_pairs(scratch, roots, 1);
  Scores start;
  for (std::size_t i = 0; i < sets.size(); ++i)
    start.emplace_back(as_array(product(scratch, pairs.vectors[i], roots[i])).row(0));
  return start;
}

std::vector<Scores> starts_of(const std::vector<ColumnSet>& sets, double dimension) {
  std::vector<Scores> starts{dense_start(sets, false, dimension)};
  if (std::ranges::any_of(sets, share_of_correlations))
    starts.push_back(dense_start(sets, true, dimension));
  return starts;
}

/// Nesterov's momentum, which starts again whenever a round goes against it. No answer if it fails.
Solution alternate(const std::vector<ColumnSet>& sets, Scores scores) {
  std::deque<SparseStep> steps;
  for (const ColumnSet& set : sets) steps.emplace_back(set, share_of_correlations(set));
  const bool counts =
      std::ranges::any_of(sets, [](const ColumnSet& set) { return set.features.keep > 0; });
  Scores before = scores;
  for (Index round = 0, run = -plain_rounds; round < most_rounds; ++round, ++run) {
    checkpoint();
    const bool circled = counts && round > last_choosing_round;
    if (circled) std::ranges::for_each(steps, &SparseStep::fix_columns);
    const double since = work_of(std::max<Index>(run, 0));
    const double momentum =
        counts && !circled ? (round >= first_damped_round ? -0.5 : 0) : since / (since + 3);
    for (std::size_t i = 1; i < sets.size(); ++i) {
      const RowVector change = scores[i] - before[i];
      before[i] = scores[i];
      scores[i] += momentum * change;
      if (momentum < 0) before[i] = scores[i];
    }
    double moved = 0;
    double agreement = 0;
    double objective = 0;
    for (std::size_t i = 0; i < sets.size(); ++i) {
      RowVector others = RowVector::Zero(scores[i].size());
      for (std::size_t j = 0; j < sets.size(); ++j)
        others += j == i ? RowVector::Zero(others.size()) : scores[j];
      if (!(others.matrix().norm() > 1e-12)) return {{}, {}, 0};
      if (!steps[i].take(others)) return {};
      if (i > 0) agreement += ((steps[i].scores - scores[i]) * (steps[i].scores - before[i])).sum();
      if (i > 0)
        moved = max(
            moved, (steps[i].scores - scores[i]).matrix().norm() / steps[i].scores.matrix().norm());
      scores[i] = steps[i].scores;
      for (std::size_t j = 0; j < i; ++j) objective += (scores[i] * scores[j]).sum();
    }
    if (!(objective > 1e-9) && round > 2) return {{}, {}, 0};
    if (moved < 1e-10 * std::clamp(objective, 1e-2, 1.0)) {
      Solution out{{}, scores, objective, circled};
      for (SparseStep& step : steps) out.weights.push_back(std::move(step.weights));
      return out;
    }
    if (agreement < 0 && run > 0) run = -1;
  }
  return {};
}

void require_penalties(const UnitColumns& columns, const Options& options) {
  for (Index i = 0; i < std::ssize(columns.sets); ++i) {
    const ColumnSet& set = columns.sets[i];
    const double allowed =
        set.features.keep > 0
            ? set.features.keep
            : (set.features.sparsity > 0 && set.features.sparsity < 1 ? 0 : infinity);
    if (set.features.keep > work_of(set.z.rows))
      throw Error(message("keep is ", set.features.keep, ", but ", set_name(options, i),
                          " has only ", set.z.rows, " columns"));
    if (set.ridge.value > 0 ||
        min(allowed, work_of(set.varying())) < columns.problem.sample_size.dimension)
      continue;
    throw DegenerateError(message(set_name(options, i),
                                  " keeps as many columns as there are rows, so a correlation of 1 "
                                  "is forced; use a penalty, such as reg=\"auto\", or fewer"));
  }
}

void solve_sparse(const UnitColumns& columns, std::vector<Scores> starts, const Options& options,
                  const Layout& layout, double* record) {
  require_penalties(columns, options);
  const Scratch scratch;
  const Index k = layout.components;
  const double dimension = columns.problem.sample_size.dimension;
  std::vector<ColumnSet> sets = columns.sets;
  std::vector<double> ranks;
  for (ColumnSet& set : sets) {
    if (k > 1) set.z = copied(scratch, set.z);
    ranks.push_back(min(work_of(set.varying()), dimension));
  }
  // On what the earlier scores leave of the columns, and on the columns themselves.
  const auto sparse = zeros(scratch, k, columns.all.rows);
  const auto scoring = zeros(scratch, k, columns.all.rows);
  const auto loadings = zeros(scratch, k, columns.all.rows);
  double* values = zero_vector(scratch, k);
  for (Index c = 0; c < k && work_of(c) < std::ranges::min(ranks); ++c) {
    if (std::ranges::any_of(
            sets, [c](const ColumnSet& set) { return c > 0 && sum_of_squares(set.z) < 1e-12; }))
      break;
    if (c > 0 || starts.empty()) starts = starts_of(sets, dimension - work_of(c));
    Solution best;
    for (const Scores& start : starts) {
      Solution found = alternate(sets, start);
      if (found.beats(best)) best = std::move(found);
    }
    if (best.objective == -infinity)
      throw Error(message("the sparse fit of pair ", c + 1,
                          " did not converge; ask for fewer pairs, or raise reg"));
    if (best.weights.empty()) break;  // No link is left.
    values[c] = best.objective / work_of(sets.size() * (sets.size() - 1) / 2);
    for (std::size_t i = 0; i < sets.size(); ++i) {
      const Scratch local;
      const ColumnSet& set = sets[i];
      const double length = best.scores[i].matrix().norm();
      best.scores[i] /= length;
      for (std::size_t j = 0; j < i; ++j) {
        if ((best.scores[i] * best.scores[j]).sum() < 1 - 1e-9) continue;
        throw DegenerateError(
            "a sparse pair has a training correlation of 1; lower sparsity or keep, or use a "
            "penalty, such as reg=\"auto\"");
      }
      const auto own = [&](const Matrix<double>& m, Index pair) {
        return as_vector(&m(pair, set.first), set.z.rows);
      };
      for (Index e = 0; e < best.weights[i].size(); ++e)
        own(sparse, c)[best.weights[i].columns[e]] = best.weights[i].values[e] / length;
      own(scoring, c) = own(sparse, c);
      for (Index earlier = 0; earlier < c; ++earlier)
        own(scoring, c) -= (own(loadings, earlier) * own(sparse, c)).sum() * own(scoring, earlier);
      if (c + 1 == k) continue;
      const auto score = padded(local, best.scores[i].data(), 1, set.z.cols);
      const auto along = product(local, set.z, transposed_copy(local, score));
      own(loadings, c) = as_array(along).col(0).transpose();
      multiply(set.z, along, score, {Update::subtract});
    }
  }
  const auto unsigned_weights = copied(scratch, scoring);
  columns.write_record(scoring, values, ranks.data(), layout, record);
  for (const ColumnSet& set : sets) {
    const auto own = [&](const Matrix<double>& m) {
      return as_array(m).middleCols(set.first, set.z.rows);
    };
    const RowVector signs =
        (own(scoring) * own(unsigned_weights)).rowwise().sum().sign().transpose();
    const bool is_x = set.first == 0;
    const Index start = layout.sides[is_x ? 0 : 1].sparse_weights +
                        (is_x ? 0 : set.first - layout.sides[0].cols) * k;
    field_of(record, start, set.z.rows, k) =
        (own(sparse).rowwise() * inverse_or_zero(as_vector(set.std, set.z.rows)))
                .transpose()
                .rowwise() *
            signs +
        0.0;
  }
}

}  // namespace

void SparseCca::solve(Arena& arena, CentredData& problem, const Options& options,
                      const Layout& layout, double* record) const {
  solve_sparse(UnitColumns(arena, problem, options), {}, options, layout, record);
}

std::vector<double> SparseCca::score_grid(const Grid& grid, const Search& search,
                                          const Options& options) const {
  return search.scores(grid, [&](Arena& arena, const Search::Fold& fold) {
    CentredData problem = fold.open(arena);
    const UnitColumns columns(arena, problem, options);
    const auto starts = grid.over == Setting::reg
                            ? std::vector<Scores>{}
                            : starts_of(columns.sets, problem.sample_size.dimension);
    fold.fit_each_cell(grid, options, layout(search.sample, options, search.k),
                       [&](const Options& own, const Layout& fields, double* record) {
                         UnitColumns same = columns;
                         same.choose(own);
                         same.for_scores_only = true;
                         solve_sparse(same, starts, own, fields, record);
                       });
  });
}

}  // namespace cancor
