#include "summary/columns.hpp"

namespace cancor {

SampleSize<double> sample_size_of(const Rows& rows) {
  const auto count = static_cast<double>(rows.count);
  return {.mass = rows.mass,
          .divisor = rows.mass * (1 - 1 / rows.n),
          .n_samples = rows.repeated ? rows.n : count,
          .test_samples = rows.repeated ? rows.n : not_a_number,
          .dimension = count - 1,
          .error_growth = 1,
          .reg = {0, 0},
          .rows_dropped = static_cast<double>(rows.dropped)};
}

template <class T>
Columns<T> describe(Arena& arena, const Matrix<T>& state, const SampleSize<T>& sample_size) {
  const auto out = matrix<T>(arena, 3, state.cols);
  const T per_row = 1.0 / sample_size.mass;
  const T per_divisor = 1.0 / sqrt(sample_size.divisor);
  const T root_mass = sqrt(sample_size.mass);
  const auto formulas = [&](auto& gain, auto& std, auto& noise, auto scale, auto shift, auto offset,
                            auto drift, auto square, auto rounding, auto other_error) {
    const auto centred = max(square - sample_size.mass * drift * drift, 0.0);
    const auto mean = shift + offset + drift;
    const auto length = sqrt(centred);
    const auto size = sqrt(mean * mean + centred * per_row) * root_mass;
    const auto leftover = other_error * root_mass;
    // A sum of doubles that should be constant, such as of shares, wavers by a few eps.
    const auto varies =
        length > select(rounding == epsilon, 4 * epsilon, rounding) * size + leftover;
    gain = select(varies, 1.0 / length, 0.0);
    std = select(varies, length * per_divisor / scale, 0.0);
    noise = (rounding * size + leftover) * gain;
  };
  for_each_entry<T>(state.cols, formulas, out.row(0), out.row(1), out.row(2),
                    state.row(ColumnStats::scale), state.row(ColumnStats::shift),
                    state.row(ColumnStats::offset), state.row(ColumnStats::drift),
                    state.row(ColumnStats::square), state.row(ColumnStats::rounding),
                    state.row(ColumnStats::leftover));
  return columns_from(state, out);
}

template Columns<double> describe(Arena&, const Matrix<double>&, const SampleSize<double>&);
template Columns<Lanes> describe(Arena&, const Matrix<Lanes>&, const SampleSize<Lanes>&);

}  // namespace cancor
