#include "stages/columns.hpp"

#include "data/narrow.hpp"

namespace cancor {
namespace {

/// Directions longer than this are given no allowance for errors of the user's own arithmetic.
constexpr double nearly_null = 0.02;

/// Subtracting each row's mean, as an average reference does, leaves the rounding error of values
/// that were larger before. The plain sum of the columns is allowed this much more noise.
constexpr double reference_allowance = 32;

bool is_plain_sum(const Columns<double>& columns, const double* direction) {
  const double unit = *std::max_element(columns.std, columns.std + columns.size());
  double along = 0;
  double square = 0;
  int count = 0;
  for (Index j = 0; j < columns.size(); ++j) {
    along += direction[j] * (columns.std[j] / unit);
    square += (columns.std[j] / unit) * (columns.std[j] / unit);
    count += columns.std[j] > 1e-3 * unit;
  }
  return count >= 3 && along * along > (1 - 1e-6) * square;
}

/// Adds to `squares` the weighted sum over the rows of (row map - centres)^2.
void add_squares(const Reader& reader, const Matrix<double>& map, const double* centres,
                 const Matrix<double>& squares) {
  const auto add_block = [&](Index first, Index count, const Matrix<double>& sums) {
    const Scratch scratch;
    const auto values = matrix(scratch, count, map.cols);
    reader.project(first, map, values);
    for (Index j = 0; j < map.packs(); ++j) {
      const Pack centre = Pack::load(centres + j * lanes);
      Pack sum = 0.0;
      for (Index i = 0; i < count; ++i) {
        const Pack value = values.pack_row(i)[j] - centre * reader.rows.root(first + i);
        sum += value * value;
      }
      sums.pack_row(0)[j] += sum;
    }
  };
  sum_over_rows(squares, reader.rows.count,
                work_of(reader.rows.count, map.rows, 2 * map.stride + 20), add_block);
}

}  // namespace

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
  return {state, out.row(0), out.row(1), out.row(2)};
}

template <class T>
void standardise(const Matrix<T>& products, const Columns<T>& rows, const Columns<T>& cols,
                 T mass) {
  const Pack* drift = cols.state.pack_row(State::drift);
  const Pack* gain = reinterpret_cast<const Pack*>(cols.gain);
  const Index packs = products.packs();
  for_each_row(products, [=, &rows](Index i) {
    const Pack total = mass * rows.state(State::drift, i);
    const Pack row_gain = rows.gain[i];
    Pack* row = products.pack_row(i);
    for (Index j = 0; j < packs; ++j) row[j] = (row[j] - total * drift[j]) * row_gain * gain[j];
  });
}

// Storing the values disturbs Z v by under half the root sum of squares of v_j noise_j. Columns
// computed from one another (shares, an average reference) err together, so their terms add up.
bool is_noise(const Columns<double>& columns, const double* direction, double length) {
  double sum = 0;
  double square = 0;
  for (Index j = 0; j < columns.size(); ++j) {
    const double term = abs(direction[j]) * columns.noise[j];
    sum += term;
    square += term * term;
  }
  const double computed = max(arithmetic_noise, 2 * sum);
  if (length <= max(sqrt(square) / 2, min(computed, nearly_null))) return true;
  return length <= min(reference_allowance * computed, nearly_null) &&
         is_plain_sum(columns, direction);
}

// |v_j| <= |Z v| sqrt(inverse_jj) bounds each threshold of is_noise.
template <class T>
MaskOf<T> clear_of_noise(const Columns<T>& columns, const T* inverse_diagonal,
                         double largest_trace) {
  T trace = 0.0;
  T square = 0.0;
  for (Index j = 0; j < columns.size(); ++j) {
    trace += inverse_diagonal[j];
    square += columns.noise[j] * columns.noise[j] * inverse_diagonal[j];
  }
  const double terms = work_of(columns.size(), reference_allowance, reference_allowance);
  return trace < min(largest_trace, std::pow(reference_allowance * arithmetic_noise, -2)) &&
         (terms * square < 0.25 || (square < 4.0 && trace < 1 / (nearly_null * nearly_null)));
}

bool are_noise(const Reader& reader, const Columns<double>& columns,
               const Matrix<double>& directions) {
  const Scratch scratch;
  const auto map = transposed_copy(scratch, directions);
  // The gain and the drift go into the map, which spares a pass over every block.
  const auto centre = zeros(scratch, 1, map.cols);
  for (Index j = 0; j < map.rows; ++j) {
    scale_row(map, j, columns.gain[j]);
    add_row(centre, 0, columns.state(State::drift, j), map, j);
  }
  const auto squares = zeros(scratch, 1, map.cols);
  if (!narrow_squares(reader, map, centre.data, squares))
    add_squares(reader, map, centre.data, squares);
  for (Index i = 0; i < directions.rows; ++i) {
    if (!is_noise(columns, directions.row(i), sqrt(squares(0, i)))) return false;
  }
  return true;
}

template Columns<double> describe(Arena&, const Matrix<double>&, const Facts<double>&);
template Columns<Pack> describe(Arena&, const Matrix<Pack>&, const Facts<Pack>&);
template void standardise(const Matrix<double>&, const Columns<double>&, const Columns<double>&,
                          double);
template void standardise(const Matrix<Pack>&, const Columns<Pack>&, const Columns<Pack>&, Pack);
template bool clear_of_noise(const Columns<double>&, const double*, double);
template Mask clear_of_noise(const Columns<Pack>&, const Pack*, double);

}  // namespace cancor
