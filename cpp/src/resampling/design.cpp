#include "resampling/design.hpp"

#include "fitting/centred_data.hpp"
#include "fitting/one_view.hpp"
#include "resampling/shuffling.hpp"

namespace cancor {

double share_reaching(const Matrix<double>& results, Index step) {
  // Rounding must not break a tie, as discrete data have many.
  const double least = results(0, step) * (results(0, step) > 0 ? 1 - 1e-9 : 1 + 1e-9) - 1e-14;
  return work_of(results.rows - (as_array(results).col(step) < least).count()) /
         work_of(results.rows);
}

Matrix<double> Design::results(Arena& arena, Index steps) const {
  const auto out =
      matrix(arena, 1 + (pairings == nullptr ? plan.resamples : pairings->count()), steps + 1);
  as_array(out) = not_a_number;
  return out;
}

bool Design::goes_on(const Matrix<double>& results, Index step) const {
  if (step == 0 && plan.tune_penalties) retest(*this, results);
  return share_reaching(results, step) <= 0.5;
}

void Design::test_each_order(const Observations& rows, const Matrix<double>& results, Index step,
                             FunctionRef<double(const Observations&)> statistic) const {
  const Scratch scratch;
  CentredData problem = open_problem(scratch, rows, false);
  auto y = residuals_of(scratch, problem.sides[1],
                        surveyed_columns(scratch, problem.sides[1], problem.sample_size));
  Observations used = rows;
  const Index count = results.rows - 1;
  const Index others = std::max<Index>(std::ssize(sets) - 1, 1);
  const auto order_of = [&](Index i, Index set) {
    return i == 0 ? 0 : 1 + (i - 1 + ceil_div(set * count, others)) % count;
  };
  // A shifted Y has lost the shifted confounds too, and a series has few slow directions. So each
  // shift is weighed against the observed rows, with those removed from both.
  const bool weighed = pairings != nullptr && pairings->are_shifts() && rows.confounds.cols > 0;
  const auto confounds = weighed ? values_of(scratch, rows.confounds, rows.rows) : Matrix<double>{};
  const auto with_shifted_confounds = [&](Arena& arena, Index i) {
    const auto all = zeros(arena, rows.sides[0].rows, (1 + others) * confounds.cols);
    for (Index set = 0; set <= others; ++set) {
      const Index* from = pairings->y_rows(arena, set == 0 ? 0 : order_of(i, set - 1));
      for (Index row = 0; row < used.rows.count; ++row) {
        std::copy_n(confounds.row(from[row]), confounds.cols,
                    &all(used.rows.source(row), set * confounds.cols));
      }
    }
    Observations out = used;
    out.confounds = table_of(all);
    return out;
  };
  const auto each = [&](FunctionRef<Matrix<double>(Arena&, Index)> moved) {
    parallel_for(1 + count, infinity, [&](Index i) {
      const Scratch local;
      try {
        const auto values = moved(local, i);
        for (Index set = 1, first = 0; i > 0 && set < others; ++set) {
          first += sets[set].cols;
          const Scratch briefly;
          const auto own = moved(briefly, order_of(i, set));
          as_array(values).rightCols(y.cols - first) = as_array(own).rightCols(y.cols - first);
        }
        if (weighed && i > 0) {
          results(i, step) = not_a_number;
          const Observations both = with_shifted_confounds(local, i);
          results(i, step) = statistic(with_y(local, both, values)) -
                             statistic(with_y(local, both, moved(local, 0)));
        } else {
          results(i, step) = statistic(with_y(local, used, values));
        }
      } catch (const Error&) {
        if (i == 0) throw;
      }
      call.advance(i == 0 ? 0 : 1);
    });
    if (weighed) as_array(results).col(step).tail(count) += results(0, step);
  };
  if (pairings != nullptr) {
    used.rows = rows.rows.at(scratch, pairings->x_rows());
    return each([&](Arena& arena, Index i) {
      return take_rows(arena, y, {used.rows.count, pairings->y_rows(arena, i)});
    });
  }
  const Complement complement(scratch, problem.sides[0], blocks);
  const Shuffler shuffler(scratch, rows, complement, plan);
  y = shuffler.source(scratch, complement.reduce(scratch, y));
  each([&](Arena& arena, Index i) {
    return complement.restore(
        arena, take_rows(arena, y, {complement.kept().count, shuffler.order(arena, i)}));
  });
}

}  // namespace cancor
