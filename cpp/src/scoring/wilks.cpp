// The stepwise statistics of Wilks' lambda, with Rao's and Bartlett's approximations.
#include "scoring/records.hpp"

namespace cancor {
namespace {

void require_testable(const double* record, const Layout& layout) {
  if (record[layout.ok] == 0) return;
  if (layout.extras.sparse || layout.extras.sets > 0) {
    throw Error(
        "parametric tests are invalid for sparse weights or several views; use permutation_test");
  }
  if (record[layout.sides[0].reg] + record[layout.sides[1].reg] > 0) {
    throw Error("parametric tests are invalid under ridge (reg > 0); use permutation_test");
  }
  if (std::isnan(record[layout.n_samples])) {
    throw Error("the tests need the number of rows; pass n_samples to fit_cov");
  }
  if (std::isnan(record[layout.test_samples])) {
    throw Error(
        "parametric tests are invalid under a sample_weight that is not whole numbers; use integer "
        "weights, or permutation_test on unweighted rows");
  }
}

/// `out` has a row for each statistic, and a column for each step.
void write_steps(const double* record, const Layout& layout, const Matrix<double>& out) {
  const double p = record[layout.sides[0].rank];
  const double q = record[layout.sides[1].rank];
  const double w = record[layout.test_samples] - (p + q + 3) / 2;
  double minus_log = 0;
  for (Index step = out.cols - 1; step >= 0; --step) {
    const double a = p - work_of(step);
    const double b = q - work_of(step);
    if (!(a > 0 && b > 0)) {
      for (Index row = 0; row < out.rows; ++row) out(row, step) = not_a_number;
      continue;
    }
    const double rho = record[layout.spectrum + step];
    minus_log -= std::log1p(-rho * rho);
    const double df1 = a * b;
    const double t = df1 <= 2 ? 1 : sqrt((df1 * df1 - 4) / (a * a + b * b - 5));
    const double df2 = w * t - df1 / 2 + 1;
    const std::array values{std::exp(-minus_log), std::expm1(minus_log / t) * df2 / df1, df1, df2,
                            w * minus_log};
    for (Index row = 0; row < out.rows; ++row) out(row, step) = values[row];
  }
}

}  // namespace

void step_statistics(const Records& records, ArrayOutput& output) {
  check_records(records, 0);
  const Layout& layout = records.layout;
  const Broadcast shape = shape_of(records);
  for (Index i = 0; i < shape.count(); ++i) require_testable(records[i], layout);
  const auto& [x, y] = layout.sides;
  const bool alone = shape.shape().empty() && records[0][layout.ok] != 0;
  const Index steps = alone ? static_cast<Index>(min(records[0][x.rank], records[0][y.rank]))
                            : std::min(x.cols, y.cols);
  constexpr Index statistics = 5;
  std::vector<Index> each(shape.shape().begin(), shape.shape().end());
  each.push_back(steps);
  double* all = output.allocate({&statistics, 1}, each);
  const Call call({});
  for_each_problem(records, shape, work_of(3000, steps), [&](Index problem, Index number) {
    write_steps(records[number], layout,
                {all + problem * steps, statistics, steps, shape.count() * steps});
  });
}

}  // namespace cancor
