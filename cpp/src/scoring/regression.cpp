#include "scoring/regression.hpp"

#include "linalg/cholesky.hpp"
#include "whitening/penalty.hpp"

namespace cancor {

// The defining equation, Sxy b = sigma (Sxx + penalty) a, gives them.
void write_cross_loadings(const double* record, const Layout& layout, int side,
                          const Matrix<double>& out) {
  const SideLayout& at = layout.sides[side];
  const Index k = layout.components;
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

Regression::Regression(const Layout& layout, int side, int target)
    : layout_(layout), side_(side), target_(target) {
  const Index p = layout.sides[side].cols;
  const Index q = layout.sides[target].cols;
  merging_pays_ = side != target && work_of(p, q) <= work_of(layout.components, p + q);
}

Index Regression::size() const {
  return 1 + (slope_rows(merging_pays_) + layout_.confounds) * layout_.sides[target_].cols;
}

void Regression::solve(const double* record, double* coefficients) const {
  const SideLayout& from = layout_.sides[side_];
  const SideLayout& to = layout_.sides[target_];
  const Index k = layout_.components;
  const Scratch scratch;
  const auto correlations = padded(scratch, record + to.loadings, to.cols, k);
  if (side_ != target_) write_cross_loadings(record, layout_, target_, correlations);
  auto slopes = transposed_copy(scratch, correlations);
  const auto weights = padded(scratch, record + from.weights, from.cols, k);
  if (record[from.reg] > 0) {  // Only then are the scores correlated with one another.
    const auto covariances = padded(scratch, record + from.loadings, from.cols, k);
    for (Index j = 0; j < from.cols; ++j) scale_row(covariances, j, record[from.std + j]);
    const auto inverse =
        cholesky(scratch, cross_product(scratch, weights, covariances), 1e-14).inverse;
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
  const SideLayout& to = layout_.sides[target_];
  const bool merged = *coefficients++ != 0;
  const Affine slopes{merged ? record + from.mean : nullptr, coefficients, slope_rows(merged),
                      to.cols, record + to.mean};
  const Affine confounds{record + layout_.confound_mean, coefficients + slopes.cols * to.cols,
                         layout_.confounds, to.cols};
  if (merged || side_ == target_) return {slopes, {}, confounds};
  return {{record + from.mean, record + from.weights, from.cols, layout_.components},
          slopes,
          confounds};
}

}  // namespace cancor
