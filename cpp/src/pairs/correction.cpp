// Rayleigh-Ritz on the rough pairs gives values that are right to second order, and scores that are
// exactly uncorrelated. Newton steps on the rough K then shrink the residuals r.
//
// With c the largest value outside the carried pairs, and gap the distance from it to the last
// wanted one, the true values are at most those of diag(values) + R'R / gap (a Schur complement).
#include "pairs/correction.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace cancor {
namespace {

constexpr int most_rounds = 8;

using RowsOfSides = std::array<Matrix<double>, 2>;

/// a b'
Matrix<double> row_overlaps(Arena& arena, const Matrix<double>& a, const Matrix<double>& b) {
  return a.rows >= b.rows ? product(arena, a, transposed_copy(arena, b))
                          : transposed_copy(arena, row_overlaps(arena, b, a));
}

/// The residual that a wanted pair may keep. Under a penalty the correlations are not the values,
/// and err as much as the vectors do.
double allowed_residual(double tolerance, bool penalised, double gap) {
  return penalised ? tolerance * gap : scores_allowance * tolerance / 4;
}

/// The leading singular vectors of the rough K, and its inverse beyond them.
class RoughSvd {
 public:
  RoughSvd(Arena& arena, const Matrix<double>& k, Index value_count)
      : tall_(k.cols > k.rows ? 1 : 0), k_(tall_ == 1 ? transposed_copy(arena, k) : k) {
    form_ = tridiagonalise(arena, cross_product(arena, k_, k_, {.result = Part::lower}));
    values = symmetric_eigen(arena, form_, value_count, 0).values;
    as_vector(values, value_count) = as_vector(values, value_count).max(0.0).sqrt();
  }

  void find_vectors(Arena& arena, Index count) {
    const auto eigen = symmetric_eigen(arena, form_, count, count);
    vectors[1 - tall_] = transposed_copy(arena, eigen.vectors);
    vectors[tall_] = transposed_copy(arena, product(arena, k_, eigen.vectors));
    for (Index i = 0; i < count; ++i) scale_row(vectors[tall_], i, 1 / values[i]);
  }

  /// Solves shift du - K dv = r_u and shift dv - K' du = r_v, orthogonally to the leading vectors.
  RowsOfSides steps(Arena& arena, const RowsOfSides& residuals, const double* shifts) const {
    for (const int s : {0, 1}) project_out(residuals[s], vectors[s]);
    const Index count = residuals[0].rows;
    const auto combined = product(arena, residuals[tall_], k_);
    double* squares = zero_vector(arena, count);
    for (Index i = 0; i < count; ++i) {
      add_row(combined, i, shifts[i], residuals[1 - tall_], i);
      scale_row(combined, i, -1.0);
      squares[i] = shifts[i] * shifts[i];
    }
    RowsOfSides out;
    out[1 - tall_] = resolve_shifted(arena, form_, squares, combined);
    project_out(out[1 - tall_], vectors[1 - tall_]);
    out[tall_] = row_overlaps(arena, out[1 - tall_], k_);
    for (Index i = 0; i < count; ++i) {
      add_row(out[tall_], i, 1.0, residuals[tall_], i);
      scale_row(out[tall_], i, 1 / shifts[i]);
    }
    return out;
  }

  double* values;
  RowsOfSides vectors;

 private:
  int tall_;  // The side with more columns.
  Matrix<double> k_;
  Tridiagonal<double> form_{};
};

/// The weights of the carried pairs, with the products of their scores.
class Subspace {
 public:
  Subspace(Arena& arena, const RoughProblem& rough, Index count) : rough_(rough) {
    for (const int s : {0, 1}) {
      weights[s] = zeros(arena, count, rough.sides[s].map.cols);
      for (const int t : {0, 1}) products[s][t] = zeros(arena, count, rough.sides[t].map.cols);
    }
  }

  /// Adds whitened steps to the first pairs. Without a pass, the rough products serve for them.
  void move(const RowsOfSides& steps, const ExactPass* pass) const {
    const Scratch scratch;
    RowsOfSides added;
    for (const int s : {0, 1})
      added[s] = product(scratch, steps[s], rough_.sides[s].map, {.right = Part::lower});
    const ScoreProducts more =
        pass != nullptr ? (*pass)(scratch, added)
                        : ScoreProducts{{{product(scratch, added[0], rough_.grams[0].products),
                                          row_overlaps(scratch, added[0], rough_.between)},
                                         {product(scratch, added[1], rough_.between),
                                          product(scratch, added[1], rough_.grams[1].products)}}};
    for (const int s : {0, 1}) {
      as_array(weights[s].top(added[s].rows)) += as_array(added[s]);
      for (const int t : {0, 1})
        as_array(products[s][t].top(added[s].rows)) += as_array(more[s][t]);
    }
  }

  /// Turns the rows into the canonical pairs within their span, and returns their values.
  const double* turn_to_pairs(Arena& arena) const {
    RowsOfSides whitening;
    for (const int s : {0, 1})
      whitening[s] =
          cholesky(arena, row_overlaps(arena, weights[s], penalised(arena, s)), 0.0).inverse;
    const auto k = product(arena, whitening[0], row_overlaps(arena, products[0][1], weights[1]));
    const Svd parts = svd(arena, row_overlaps(arena, k, whitening[1]));
    for (const int s : {0, 1}) {
      const auto turn = product(arena, s == 0 ? parts.left : parts.right, whitening[s]);
      for (const auto& rows : {weights[s], products[s][0], products[s][1]})
        multiply(rows, turn, copied(arena, rows));
    }
    return parts.values;
  }

  /// Z_s' Z_t b - value M_s a for each pair and side, whitened.
  RowsOfSides residuals(Arena& arena, const double* values) const {
    RowsOfSides out;
    for (const int s : {0, 1}) {
      const auto rows = penalised(arena, s);
      as_array(rows) = as_array(products[1 - s][s]) -
                       as_array(rows).colwise() * as_vector(values, rows.rows).transpose();
      out[s] = row_overlaps(arena, rows, rough_.sides[s].map);
    }
    return out;
  }

  RowsOfSides weights;
  ScoreProducts products;

 private:
  /// The weights times the penalised products M.
  Matrix<double> penalised(Arena& arena, int s) const {
    const WhitenedView<double>& side = rough_.sides[s].side;
    const auto penalty = penalty_of(side.reg, side.scaled, side.columns.std, weights[s].cols);
    const auto out = copied(arena, products[s][s]);
    for (Index j = 0; j < out.cols && side.reg > 0; ++j) {
      as_array(out).col(j) = penalty.keep * as_array(out).col(j) +
                             penalty.on_column(side.columns.std[j]) * as_array(weights[s]).col(j);
    }
    return out;
  }

  const RoughProblem& rough_;
};

double length_of(const RowsOfSides& rows, Index i) {
  return sqrt(
      (sum_of_squares(rows[0].middle_rows(i, 1)) + sum_of_squares(rows[1].middle_rows(i, 1))) / 2);
}

}  // namespace

// A step is about as long as the error, whose bound is loose by about the inverse of a usual gap.
double expected_passes(double error, double tolerance, bool penalised) {
  if (!(error < 0.02)) return infinity;
  return max(1.0, std::ceil(log(allowed_residual(tolerance, penalised, 0.01)) / log(error)) - 1);
}

std::optional<CorrectedPairs> corrected_pairs(Arena& arena, const RoughProblem& rough,
                                              ExactPass pass, Index count, bool spectrum,
                                              double tolerance) {
  // Passes with more pairs than this would cost as much as the products in float64.
  const auto [narrow, wide] = std::minmax(rough.k.rows, rough.k.cols);
  const Index most = std::max(carried_pairs(count), std::min(narrow / 2, (narrow + wide) / 24));
  RoughSvd start(arena, rough.k, spectrum ? narrow : most + 1);
  const bool penalised = rough.sides[0].side.reg + rough.sides[1].side.reg > 0;
  const double size = max(start.values[0], 1.0);
  const double error =
      size * (rough.sides[0].side.error.any_pair + rough.sides[1].side.error.any_pair) / 2;
  const auto errors_apart = [&](Index next) {
    return (start.values[count - 1] - start.values[next]) / error;
  };
  Index carried = round_up(count, 4);
  if (penalised || !(errors_apart(carried) > 100)) carried = carried_pairs(count);
  while (carried + 4 <= most && errors_apart(carried) < 2) carried += 4;
  if (!(errors_apart(carried) > 1.5 && start.values[carried - 1] > 1e-4 * start.values[0]))
    return std::nullopt;
  start.find_vectors(arena, carried);

  const Subspace pairs(arena, rough, carried);
  pairs.move(start.vectors, &pass);
  double turned = error / size;  // The angle between the pairs and the rough ones.
  double unseen = 0;             // The residual that steps without a pass may hide.
  for (int round = 0; round < most_rounds; ++round) {
    const Scratch scratch(arena);
    const double* values = pairs.turn_to_pairs(scratch);
    const double last = values[count - 1];
    const double gap = last - (start.values[carried] + error + start.values[0] * turned * turned);
    if (!(gap > 0)) break;
    // R'R is at most `carried` times its diagonal.
    const auto allowed = [&](Index i) {
      const double room = tolerance * min(start.values[0], 1.0) / 4 + max(last - values[i], 0.0);
      return min(sqrt(room * gap / work_of(carried)),
                 i < count ? allowed_residual(tolerance, penalised, gap) : infinity);
    };
    const RowsOfSides residuals = pairs.residuals(scratch, values);
    Index unproven = carried;
    while (unproven > 0 && length_of(residuals, unproven - 1) + unseen <= allowed(unproven - 1))
      --unproven;
    if (unproven == 0) {
      std::copy_n(values, count, start.values);
      return CorrectedPairs{{pairs.weights[0].top(count), pairs.weights[1].top(count)},
                            {pairs.products[0][0].top(count), pairs.products[1][1].top(count)},
                            start.values};
    }

    double* shifts = zero_vector(scratch, unproven);
    as_vector(shifts, unproven) = as_vector(values, unproven).max(last);
    const RowsOfSides steps =
        start.steps(scratch, {residuals[0].top(unproven), residuals[1].top(unproven)}, shifts);
    double longest = 0;
    for (Index i = 0; i < unproven; ++i) longest = max(longest, length_of(steps, i));
    turned += longest;
    const bool needs_pass = !(unseen + error * longest < 0.8 * allowed(0));
    if (!needs_pass) unseen += error * longest;
    pairs.move(steps, needs_pass ? &pass : nullptr);
    checkpoint();
  }
  return std::nullopt;
}

}  // namespace cancor
