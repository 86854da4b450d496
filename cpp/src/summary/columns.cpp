#include "summary/columns.hpp"

namespace cancor {

Facts<double> facts_of(const Rows& rows) {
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
Columns<T> describe(Arena& arena, const Matrix<T>& state, const Facts<T>& facts) {
  const auto out = matrix<T>(arena, 3, state.cols);
  const Pack per_row = 1.0 / facts.mass;
  const Pack per_divisor = 1.0 / sqrt(facts.divisor);
  const Pack root_mass = sqrt(facts.mass);
  for (Index j = 0; j < state.packs(); ++j) {
    const auto at = [&](State::Row row) { return state.pack_row(row)[j]; };
    const Pack centred =
        max(at(State::square) - facts.mass * at(State::drift) * at(State::drift), 0.0);
    const Pack mean = at(State::shift) + at(State::offset) + at(State::drift);
    const Pack length = sqrt(centred);
    const Pack size = sqrt(mean * mean + centred * per_row) * root_mass;
    const Pack leftover = at(State::leftover) * root_mass;
    // A sum of doubles that should be constant, such as of shares, wavers by a few eps.
    const Pack waver = select(at(State::rounding) == epsilon, 4 * epsilon, at(State::rounding));
    const Mask varies = length > waver * size + leftover;
    const Pack gain = select(varies, 1.0 / length, 0.0);
    out.pack_row(0)[j] = gain;
    out.pack_row(1)[j] = select(varies, length * per_divisor / at(State::scale), 0.0);
    out.pack_row(2)[j] = (at(State::rounding) * size + leftover) * gain;
  }
  return columns_from(state, out);
}

template Columns<double> describe(Arena&, const Matrix<double>&, const Facts<double>&);
template Columns<Pack> describe(Arena&, const Matrix<Pack>&, const Facts<Pack>&);

}  // namespace cancor
