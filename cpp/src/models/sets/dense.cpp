#include "models/sets/dense.hpp"

#include "cancor/error.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "models/sets/estimators.hpp"
#include "pairs/degeneracy.hpp"
#include "pairs/pairs.hpp"
#include "runtime/message.hpp"

namespace cancor {

WhitenedSet whiten_set(Arena& arena, const ColumnSet& set, double dimension) {
  const Index cols = set.z.rows;
  const bool scaled = set.ridge.scale || (set.ridge.value == 0 && set.features.pca == 0);
  const auto metric = penalty_of(1.0, scaled, set.std, cols);
  const RowVector ratios = as_vector(set.std, cols).unaryExpr([&](double std) {
    return std > 0 ? metric.ratio(std) : 0;
  });
  const auto z = scaled ? set.z : copied(arena, set.z);
  if (!scaled) as_array(z).colwise() *= ratios.transpose();

  // z = left' diag(values) right
  WhitenedSet out{{}, {}, false, ratios};
  Index rank = std::min(set.varying(), static_cast<Index>(dimension));
  Svd parts{};
  if (cols > z.cols) {
    const auto [squares, vectors] = symmetric_eigen(arena, gram_of_rows(arena, z), rank, rank);
    // Weak directions need only be known to be there, if a penalty then damps them.
    const double error = product_rounding * squares[0];
    const double damping = scaled && set.features.pca == 0 ? set.ridge.value : 0;
    out.by_rows = error < default_tolerance * (squares[rank - 1] + damping) &&
                  error < 1e-4 * squares[rank - 1];
    as_vector(squares, rank) = as_vector(squares, rank).max(0.0).sqrt();
    parts = {{}, squares, transposed_copy(arena, vectors)};
    if (!out.by_rows) {
      parts = svd(arena, transposed_copy(arena, z));
      std::swap(parts.left, parts.right);
    }
  } else {
    parts = svd(arena, z);
  }
  const RowVector noise =
      (noise_multiple * as_vector(set.noise, cols)).max(arithmetic_noise) * ratios;
  const auto noise_along = [&](Index i) {
    return out.by_rows ? noise.maxCoeff() : (as_array(parts.left).row(i) * noise).matrix().norm();
  };
  while (rank > 1 && parts.values[rank - 1] <= noise_along(rank - 1)) --rank;
  rank = count_kept(parts.values, rank, set.features.pca);

  const auto penalty = penalty_of(set.ridge.value, scaled, set.std, cols);
  const auto values = as_vector(parts.values, rank);
  const double units =
      scaled || penalty.unit == 0
          ? 1
          : penalty.reported * (set.ridge.value < infinity ? sqrt(1 + set.ridge.value) : 1);
  const RowVector gains = units * (penalty.keep * values.square() + penalty.add).rsqrt();
  out.scores = parts.right.top(rank);
  out.to_weights = copied(arena, out.by_rows ? out.scores : parts.left.top(rank));
  as_array(out.to_weights).colwise() *=
      (out.by_rows ? RowVector(gains / values) : gains).transpose();
  as_array(out.scores).colwise() *= (gains * values).transpose();
  if (out.by_rows) out.metric = ratios.square();
  return out;
}

JointPairs joint_pairs(Arena& arena, std::span<const Matrix<double>> scores, Index count) {
  if (scores.size() == 2) {
    const auto k = product(arena, scores[0], transposed_copy(arena, scores[1]));
    const auto pairs =
        leading_pairs(arena, k, count, work_of(std::min(k.rows, k.cols)), Wanted::vectors);
    return {pairs.values,
            {transposed_copy(arena, pairs.vectors[0]), transposed_copy(arena, pairs.vectors[1])}};
  }
  std::vector<Index> edges{0};
  for (const Matrix<double>& set : scores) edges.push_back(edges.back() + set.rows);
  const auto stacked = matrix(arena, edges.back(), scores[0].cols);
  for (std::size_t i = 0; i < scores.size(); ++i)
    copy(scores[i], stacked.middle_rows(edges[i], scores[i].rows));
  const auto between = zeros(arena, stacked.rows, stacked.rows);
  multiply(between, stacked, transposed_copy(arena, stacked), {.result = Part::lower});
  for (std::size_t i = 0; i < scores.size(); ++i)
    as_array(between).block(edges[i], edges[i], scores[i].rows, scores[i].rows) = 0;
  const double shift = sqrt(2 * sum_of_squares(between));  // Makes it positive semidefinite.
  for (Index j = 0; j < between.rows; ++j) between(j, j) = shift;
  const auto [values, vectors] = symmetric_eigen(arena, between, count, count);
  as_vector(values, count) = (as_vector(values, count) - shift) / work_of(scores.size() - 1);
  JointPairs out{values, {}};
  for (std::size_t i = 0; i < scores.size(); ++i)
    out.vectors.push_back(transposed_copy(arena, vectors.middle_rows(edges[i], scores[i].rows)));
  return out;
}

void MultiViewCca::solve(Arena& arena, CentredData& problem, const Options& options,
                         const Layout& layout, double* record) const {
  const UnitColumns columns(arena, problem, options);
  const auto& sets = columns.sets;
  std::vector<WhitenedSet> whitened;
  std::vector<Matrix<double>> scores;
  std::vector<double> ranks;
  for (Index i = 0; i < std::ssize(sets); ++i) {
    scores.push_back(
        whitened.emplace_back(whiten_set(arena, sets[i], problem.sample_size.dimension)).scores);
    ranks.push_back(work_of(scores[i].rows));
    for (Index j = 0; j < i; ++j) {
      if (solvable<double>({ranks[j], ranks[i]}, {sets[j].ridge.value, sets[i].ridge.value},
                           problem.sample_size.dimension))
        continue;
      throw DegenerateError(message(
          set_name(options, j), " has rank ", ranks[j], " and ", set_name(options, i), " has rank ",
          ranks[i], ", so with ", problem.sides[0].rows.count,
          " rows correlations of 1 are forced; use a penalty, such as reg=\"auto\", or pca"));
    }
  }
  const Index live = std::min(layout.components, static_cast<Index>(std::ranges::min(ranks)));
  const JointPairs pairs = joint_pairs(arena, scores, live);
  const auto weights = zeros(arena, layout.components, columns.all.rows);
  for (std::size_t i = 0; i < sets.size(); ++i) {
    auto own = product(arena, pairs.vectors[i], whitened[i].to_weights);
    if (whitened[i].by_rows)
      own = transposed_copy(arena, product(arena, sets[i].z, transposed_copy(arena, own)));
    as_array(weights).block(0, sets[i].first, live, own.cols) =
        as_array(own).rowwise() * whitened[i].metric;
  }
  double* values = zero_vector(arena, layout.components);
  std::copy_n(pairs.values, live, values);
  columns.write_record(weights, values, ranks.data(), layout, record);
}

}  // namespace cancor
