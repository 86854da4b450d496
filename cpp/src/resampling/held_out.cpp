#include "resampling/held_out.hpp"

#include "fitting/centred_data.hpp"
#include "resampling/folds.hpp"

namespace cancor {

TestRows::TestRows(Arena& arena, const Observations& held_out, bool of_series, bool of_few_groups)
    : sample(held_out), rows(select_rows(arena, held_out, false)), few_groups(of_few_groups) {
  const Index count = sample.confounds.cols;
  if (!of_series || count == 0 || rows.count < 2 * count + fewest_held_out) return;
  confounds = open_problem(arena, sample, false).sides[0].confound_basis;
}

void HeldOut::describe(Index fold, const TestRows& test) {
  sizes_[fold] = {test.rows.count < fewest_held_out, test.few_groups};
}

void HeldOut::record(Index fold, const PairedSums& sums, Index first, Index count) {
  for (Index pair = 0; pair < count; ++pair) {
    values_[fold * pairs_ + first + pair] = {sums.correlation(pair), sums.products(pair)};
  }
}

// Centring within a fold of few groups would remove what differs between groups.
bool HeldOut::pooled() const {
  return std::ranges::any_of(sizes_, [](Size size) { return size.few_rows || size.few_groups; });
}

double HeldOut::in_fold(Index fold, Index pair) const {
  return sizes_[fold].few_rows ? not_a_number : values_[fold * pairs_ + pair].correlation;
}

// Pooled scores keep their training centres. A fold's two scores change sign together, so these
// sums are the same however signs are aligned, and no alignment can leak a held-out row.
double HeldOut::overall(Index pair) const {
  double total = 0;
  double defined = 0;  // A fold without a case of a rare outcome has no correlation.
  std::array<double, 3> products{};
  for (Index fold = 0; fold < std::ssize(sizes_); ++fold) {
    const Value& value = values_[fold * pairs_ + pair];
    if (!std::isnan(value.correlation)) {
      total += value.correlation;
      ++defined;
    }
    for (const int i : {0, 1, 2}) products[i] += value.products[i];
  }
  return pooled() || defined == 0 ? correlation_from(products[0], products[1], products[2])
                                  : total / defined;
}

}  // namespace cancor
