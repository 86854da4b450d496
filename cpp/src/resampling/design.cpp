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

void Design::for_each_order(const Observations& rows,
                            FunctionRef<void(Index, const Observations&)> task) const {
  const Scratch scratch;
  CentredData problem = open_problem(scratch, rows, false);
  auto y = residuals_of(scratch, problem.sides[1],
                        surveyed_columns(scratch, problem.sides[1], problem.sample_size));
  Observations used = rows;
  const auto each = [&](Index count, FunctionRef<Matrix<double>(Arena&, Index)> moved) {
    parallel_for(1 + count, infinity, [&](Index i) {
      const Scratch local;
      try {
        const auto values = moved(local, i);
        const Index others = std::ssize(sets) - 1;
        for (Index set = 1, first = 0; i > 0 && set < others; ++set) {
          first += sets[set].cols;
          const Scratch briefly;
          const auto own = moved(briefly, 1 + (i - 1 + ceil_div(set * count, others)) % count);
          as_array(values).rightCols(y.cols - first) = as_array(own).rightCols(y.cols - first);
        }
        task(i, with_y(local, used, values));
      } catch (const Error&) {
        if (i == 0) throw;
      }
      call.advance(i == 0 ? 0 : 1);
    });
  };
  if (pairings != nullptr) {
    used.rows = rows.rows.at(scratch, pairings->x_rows());
    return each(pairings->count(), [&](Arena& arena, Index i) {
      return take_rows(arena, y, {used.rows.count, pairings->y_rows(arena, i)});
    });
  }
  const Complement complement(scratch, problem.sides[0], blocks);
  const Shuffler shuffler(scratch, rows, complement, plan);
  y = shuffler.source(scratch, complement.reduce(scratch, y));
  each(plan.resamples, [&](Arena& arena, Index i) {
    return complement.restore(
        arena, take_rows(arena, y, {complement.kept().count, shuffler.order(arena, i)}));
  });
}

}  // namespace cancor
