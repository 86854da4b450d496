#include "scoring/regression.hpp"

#include "linalg/cholesky.hpp"
#include "whitening/penalty.hpp"

namespace cancor {
namespace {

Matrix<double> std_weights(Arena& arena, const double* record, const SideLayout& at, Index k) {
  const auto weights = padded(arena, record + at.weights, at.cols, k);
  for (Index j = 0; j < at.cols; ++j) scale_row(weights, j, record[at.std + j]);
  return weights;
}

/// The correlations of a side's scores with one another: the identity, unless it has a ridge.
Matrix<double> among_scores(Arena& arena, const double* record, const SideLayout& at, Index k) {
  return cross_product(arena, std_weights(arena, record, at, k),
                       padded(arena, record + at.loadings, at.cols, k));
}

/// The lower triangular map from a side's scores to what each adds to the earlier ones.
Matrix<double> orthonormaliser(Arena& arena, const double* record, const SideLayout& at, Index k) {
  return cholesky(arena, among_scores(arena, record, at, k), 1e-14).inverse;
}

/// The correlations (k, cols) of the scores of the side `scored` with the columns of `side`.
Matrix<double> with_scores(Arena& arena, const double* record, const Layout& layout, int side,
                           int scored) {
  const SideLayout& at = layout.inputs[side];
  const auto loadings = padded(arena, record + at.loadings, at.cols, layout.components);
  if (side != scored) write_cross_loadings(record, layout, side, loadings);
  return transposed_copy(arena, loadings);
}

/// From the correlations C (k, cols) of the scores with the columns of `to`, the slopes of the
/// ridge regression within the span of the weights W, times the factor that fits best.
/// W'(Sxx + penalty)W is a diagonal D, so the slopes are B = D^-1 C. With R the scores'
/// correlations, the factor is <B, C> / <B, RB>.
Matrix<double> ridge_slopes(Arena& arena, const double* record, const SideLayout& from,
                            const SideLayout& to, const Matrix<double>& correlations) {
  const Index k = correlations.rows;
  const bool scaled = record[from.scaled] != 0;
  const auto penalty = penalty_of(record[from.reg], scaled, record + from.std, from.cols);
  const auto among = among_scores(arena, record, from, k);
  double* diagonal = arena.filled(k, penalty.keep);
  for (Index j = 0; j < from.cols; ++j) {
    const double std = record[from.std + j];
    const double added = penalty.on_column(std);
    for (Index c = 0; c < k; ++c) {
      const double weight = record[from.weights + j * k + c] * std;
      diagonal[c] += weight * added * weight;
    }
  }
  for (Index c = 0; c < k; ++c) {
    if (among(c, c) == 0) diagonal[c] = infinity;  // A pair beyond the rank.
  }
  const double least = *std::min_element(diagonal, diagonal + k);  // Keeps squares in range.
  const auto slopes = copied(arena, correlations);
  for (Index c = 0; c < k; ++c) scale_row(slopes, c, least / diagonal[c]);

  const auto fitted = product(arena, among, slopes);
  const auto metric = penalty_of(1.0, scaled, record + to.std, to.cols);
  double covariance = 0;
  double variance = 0;
  for (Index c = 0; c < k; ++c) {
    for (Index j = 0; j < to.cols; ++j) {
      const double ratio = metric.ratio(record[to.std + j]);
      covariance += ratio * ratio * slopes(c, j) * correlations(c, j);
      variance += ratio * ratio * slopes(c, j) * fitted(c, j);
    }
  }
  for (Index c = 0; c < k; ++c) scale_row(slopes, c, variance > 0 ? covariance / variance : 0);
  return slopes;
}

}  // namespace

// Unless they are stored, the defining equation, Sxy b = sigma (Sxx + penalty) a, gives them.
void write_cross_loadings(const double* record, const Layout& layout, int side,
                          const Matrix<double>& out) {
  const SideLayout& at = layout.inputs[side];
  const Index k = layout.components;
  if (at.cross_loadings > 0) {
    return copy_exactly({const_cast<double*>(record) + at.cross_loadings, at.cols, k, k}, out);
  }
  const auto penalty = penalty_of(record[at.reg], record[at.scaled] != 0, record + at.std, at.cols);
  for_each_row(out, [&](Index j) {
    const double std = record[at.std + j];
    const double added = penalty.on_column(std);
    for (Index c = 0; c < k; ++c) {
      const double value = penalty.keep * record[at.loadings + j * k + c] +
                           record[at.weights + j * k + c] * std * added;
      out(j, c) = std::clamp(record[at.coupling + c] * value, -1.0, 1.0);
    }
  });
}

void write_shares(const double* record, const Layout& layout, int side, int scored, double* out) {
  const SideLayout& at = layout.inputs[side];
  const Index k = layout.components;
  const Scratch scratch;
  auto added = with_scores(scratch, record, layout, side, scored);
  if (record[layout.sides[scored].reg] > 0 || layout.extras.cross_loadings) {
    added = product(scratch, orthonormaliser(scratch, record, layout.sides[scored], k), added,
                    {.left = Part::lower});
  }
  const Index varying = at.cols - std::count(record + at.std, record + at.std + at.cols, 0.0);
  for (Index c = 0; c < k; ++c) {
    out[c] = dot(added.row(c), added.row(c), at.cols) / static_cast<double>(varying);
  }
}

Regression::Regression(const Layout& layout, int side, int target)
    : layout_(layout), side_(side), target_(target) {
  const Index p = layout.sides[side].cols;
  const Index q = layout.inputs[target].cols;
  merging_pays_ = side != target && work_of(p, q) <= work_of(layout.components, p + q);
}

Index Regression::size() const {
  return 1 + (slope_rows(merging_pays_) + layout_.confounds) * layout_.inputs[target_].cols;
}

void Regression::solve(const double* record, double* coefficients) const {
  const SideLayout& from = layout_.sides[side_];
  const SideLayout& to = layout_.inputs[target_];
  const Index k = layout_.components;
  const Scratch scratch;
  auto slopes = with_scores(scratch, record, layout_, target_, side_);
  const auto weights = padded(scratch, record + from.weights, from.cols, k);
  if (record[from.reg] > 0 && side_ != target_ && !layout_.extras.sparse) {
    slopes = ridge_slopes(scratch, record, from, to, slopes);
  } else if (record[from.reg] > 0 || layout_.extras.cross_loadings) {
    const auto inverse = orthonormaliser(scratch, record, from, k);
    slopes =
        cross_product(scratch, inverse, product(scratch, inverse, slopes, {.left = Part::lower}),
                      {.left = Part::upper});
  }
  scale_columns(slopes, padded(scratch, record + to.std, 1, to.cols).data);

  const auto effects = padded(scratch, record + to.confound_effects, layout_.confounds, to.cols);
  if (side_ != target_ && layout_.confounds > 0) {
    const auto own = padded(scratch, record + from.confound_effects, layout_.confounds, from.cols);
    multiply(effects, product(scratch, own, weights), slopes, {Update::subtract});
  }
  // Merged slopes are in Y's units over X's, which extreme units would take out of range.
  const auto moderate = [&](const SideLayout& at) {
    return std::all_of(record + at.std, record + at.std + at.cols,
                       [](double std) { return std == 0 || (std > 1e-100 && std < 1e100); });
  };
  const bool merged = merging_pays_ && moderate(from) && moderate(to);
  coefficients[0] = indicator(merged);
  const Matrix<double> out{coefficients + 1, slope_rows(merged) + layout_.confounds, to.cols,
                           to.cols};
  copy_exactly(merged ? product(scratch, weights, slopes) : slopes, out);
  copy_exactly(effects, out.middle_rows(slope_rows(merged), layout_.confounds));
}

RowMap Regression::map(const double* record, const double* coefficients) const {
  const SideLayout& from = layout_.sides[side_];
  const SideLayout& to = layout_.inputs[target_];
  const bool merged = *coefficients++ != 0;
  const Affine slopes{merged ? record + from.mean : nullptr, coefficients, slope_rows(merged),
                      to.cols, record + to.mean};
  const Affine confounds{record + layout_.confound_mean, coefficients + slopes.cols * to.cols,
                         layout_.confounds, to.cols};
  if (side_ == target_) return {slopes, {}, confounds};
  if (merged) return {slopes, {}, confounds, record, &layout_, side_};
  return {{record + from.mean, record + from.weights, from.cols, layout_.components},
          slopes,
          confounds,
          record,
          &layout_,
          side_};
}

}  // namespace cancor
