#include "whitening/rank.hpp"

#include "data/narrow.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/random.hpp"
#include "linalg/svd.hpp"

namespace cancor {
namespace {

/// The plain sum may hold this many times the rounding that its columns have between them, but no
/// more than `longest_sum` of a unit column.
constexpr double sum_allowance = 32;
constexpr double longest_sum = 0.02;
/// The same for decimals. Without that bound, coarse data would lose a direction like any other.
constexpr double decimal_allowance = 16;
constexpr double longest_decimal_sum = 0.2;

/// Of more null directions than this, random combinations are measured first.
constexpr Index most_probes = 8;

bool is_sum(double squared_cosine) { return squared_cosine > 1 - 1e-6; }

/// The length that the decimals give the plain sum; `length` is that of the columns' deviations.
template <class T>
double decimal_noise(const Columns<T>& columns, Index which, double length,
                     const RankEvidence& evidence) {
  const Scratch scratch;
  Matrix<double> digits = evidence.digits;
  if (digits.rows == 0) {
    if (evidence.reader == nullptr) return 0;
    const Reader& reader = *evidence.reader;
    digits = no_digits(scratch, columns.size());
    read_decimal_digits(reader.table, reader.rows, digits);
    const double* figures = digits.row(Digits::figures);
    if (*std::min_element(figures, figures + digits.cols) == Digits::many) return 0;
    read_binary_digits(reader.table, reader.rows, digits);
  }
  double square = 0;
  for (Index j = 0; j < columns.size(); ++j) {
    const double std = lane(columns.std[j], which);
    if (std == 0) continue;
    const auto at = [&](ColumnStats::Row row) { return lane(columns.state(row, j), which); };
    const double mean =
        (at(ColumnStats::shift) + at(ColumnStats::offset) + at(ColumnStats::drift)) /
        at(ColumnStats::scale);
    square += std::pow(decimal_step(digits, j, std::hypot(mean, std)) / length, 2) / 12;
  }
  return sqrt(square);
}

/// The weighted sums over the rows of the squares of Z directions', or with `whole` of all their
/// products.
Matrix<double> measure_directions(Arena& arena, const Reader& reader,
                                  const Columns<double>& columns, const Matrix<double>& directions,
                                  bool whole) {
  const auto sums = zeros(arena, whole ? directions.rows : 1, directions.rows);
  const Scratch scratch(arena);
  const auto map = transposed_copy(scratch, directions);
  // The gain and the drift go into the map, which spares a pass over every block.
  const auto centre = zeros(scratch, 1, map.cols);
  for (Index j = 0; j < map.rows; ++j) {
    scale_row(map, j, columns.gain[j]);
    add_row(centre, 0, columns.state(ColumnStats::drift, j), map, j);
  }
  if (!whole && narrow_squares(reader, map, centre.data, sums)) return sums;
  const auto add_block = [&](Index first, Index count, const Matrix<double>& part) {
    const Scratch local;
    const auto values = matrix(local, count, map.cols);
    reader.project(first, map, values);
    for (Index i = 0; i < count; ++i) add_row(values, i, -reader.rows.root(first + i), centre, 0);
    if (!whole) {
      const auto squares = matrix(local, 1, map.cols);
      column_dots(values, values, squares.data);
      add_row(part, 0, 1.0, squares, 0);
    }
    if (whole) multiply(part, transposed(values), values, {Update::add});
  };
  sum_over_rows(sums, reader.rows.count, work_of(reader.rows.count, map.rows, 2 * map.stride + 20),
                add_block);
  return sums;
}

/// The sum of |Z v|^2 over the directions, or for many of them 8/3 times an estimate of it.
double total_square(const Reader& reader, const Columns<double>& columns,
                    const Matrix<double>& directions) {
  const Scratch scratch;
  Matrix<double> probes = directions;
  if (directions.rows > most_probes) {
    // The weights have a variance of 1/3.
    probes = product(scratch, random_matrix(scratch, most_probes, directions.rows), directions);
  }
  const auto squares = measure_directions(scratch, reader, columns, probes, false);
  return std::accumulate(squares.data, squares.data + squares.cols, 0.0);
}

/// Whether N diag(t^2) N' - images is positive definite, with the plain sum's allowance if the
/// directions span it.
bool are_within_noise(const Matrix<double>& nulls, const Matrix<double>& images,
                      const Columns<double>& columns, const PlainSum<double>& sum) {
  const Scratch scratch;
  const auto weighted = copied(scratch, nulls);
  scale_columns(weighted, squared_thresholds(scratch, columns));
  const auto transpose = transposed_copy(scratch, nulls);
  const auto margin = product(scratch, weighted, transpose);
  const auto along = product(scratch, sum.direction, transpose);
  const bool spans_sum = is_sum(sum_of_squares(along));
  for (Index i = 0; i < margin.rows; ++i) {
    add_row(margin, i, -1.0, images, i);
    if (spans_sum) add_row(margin, i, along(0, i) * sum.allowance * sum.allowance, along, 0);
  }
  factorise_in_place(margin);
  for (Index i = 0; i < margin.rows; ++i) {
    if (!(margin(i, i) > 0)) return false;
  }
  return true;
}

}  // namespace

bool verify_noise(const Columns<double>& columns, const SampleSize<double>& sample_size,
                  const RankEvidence& evidence) {
  if (evidence.reader == nullptr) return false;
  evidence.reader->verify_rounding();
  copy(evidence.reader->state.middle_rows(ColumnStats::rounding, 1),
       columns.state.middle_rows(ColumnStats::rounding, 1));
  const Scratch scratch;
  const double* noise = describe(scratch, columns.state, sample_size).noise;
  const bool changed = !std::equal(noise, noise + columns.size(), columns.noise);
  std::copy_n(noise, columns.size(), columns.noise);
  return changed;
}

template <class T>
T* squared_thresholds(Arena& arena, const Columns<T>& columns) {
  const auto out = matrix<T>(arena, 1, columns.size());
  const auto threshold = [](auto& square, auto noise) {
    square = max(noise_multiple * noise, arithmetic_noise) *
             max(noise_multiple * noise, arithmetic_noise);
  };
  for_each_entry<T>(out.cols, threshold, out.data, columns.noise);
  return out.data;
}

double row_threshold(const Columns<double>& columns, Index rows, bool scaled) {
  const auto metric = penalty_of(1.0, scaled, columns.std, columns.size());
  double square = 0;
  for (Index j = 0; j < columns.size(); ++j) {
    square += std::pow(columns.noise[j] * metric.ratio(columns.std[j]), 2);
  }
  return noise_multiple * sqrt(square / work_of(rows));
}

template <class T>
PlainSum<T> plain_sum(Arena& arena, const Columns<T>& columns, RankEvidences evidences,
                      MaskOf<T> penalised, FunctionRef<T(const Matrix<T>&)> squared_length) {
  const Index size = columns.size();
  PlainSum<T> sum{zeros<T>(arena, 1, size)};
  T unit = std::numeric_limits<double>::min();
  for (Index j = 0; j < size; ++j) unit = max(unit, columns.std[j]);
  T count = 0.0;
  for (Index j = 0; j < size; ++j) {
    sum.direction(0, j) = columns.std[j] / unit;
    count += indicator(sum.direction(0, j) > 1e-3);
  }
  const T shrink = inverse_root(dot(sum.direction.data, sum.direction.data, size));
  scale_row(sum.direction, 0, shrink);
  // Columns that were computed from one another err together, so their terms add up.
  const T rounding = max(2.0 * dot(sum.direction.data, columns.noise, size), arithmetic_noise);
  sum.allowance = min(sum_allowance * rounding, longest_sum);

  const T square = squared_length(sum.direction);
  const auto may_be_decimals = count > 2.0 && !penalised &&
                               square > sum.allowance * sum.allowance &&
                               square < longest_decimal_sum * longest_decimal_sum;
  if (any(may_be_decimals)) {
    const T noise = from_lanes<T>([&](Index l) {
      if (!lane(may_be_decimals, l) || evidences[l] == nullptr) return 0.0;
      return decimal_noise(columns, l, lane(unit / shrink, l), *evidences[l]);
    });
    sum.allowance = max(sum.allowance, min(decimal_allowance * noise, longest_decimal_sum));
  }
  sum.allowance = select(count > 2.0, sum.allowance, 0.0);
  sum.is_noise = square < sum.allowance * sum.allowance;
  return sum;
}

PlainSum<double> plain_sum(Arena& arena, const Matrix<double>& factor,
                           const Columns<double>& columns, RankEvidences evidences,
                           bool penalised) {
  return plain_sum<double>(arena, columns, evidences, penalised, [&](const Matrix<double>& row) {
    const Scratch scratch;
    return sum_of_squares(product(scratch, factor, transposed_copy(scratch, row)));
  });
}

// A score's noise is |diag(t) a| for its weights a, so the norm of to_weights diag(t) must be under
// 1. Its Frobenius norm usually shows that.
template <class T>
MaskOf<T> is_clear_of_noise(const Matrix<T>& to_weights, const T* thresholds, T& share) {
  const Scratch scratch;
  T* squares = zero_vector<T>(scratch, to_weights.cols);
  column_dots(to_weights, to_weights, squares);
  share = dot(squares, thresholds, to_weights.cols);
  if constexpr (!in_lanes<T>) {
    if (share >= 1 && share < work_of(to_weights.rows)) {
      const auto weighted = copied(scratch, to_weights);
      scale_columns(weighted, thresholds);
      const auto margin = identity(scratch, to_weights.rows);
      multiply(margin, weighted, transposed_copy(scratch, to_weights),
               {.update = Update::subtract, .result = Part::upper});
      factorise_in_place(margin);
      return has_all_pivots(margin);
    }
  }
  return share < 1.0;
}

Verdict judge_nulls(const Matrix<double>& nulls, const Matrix<double>& images,
                    const RankEvidence& evidence, const PlainSum<double>& sum,
                    const Columns<double>* columns) {
  if (evidence.sums_are_all || nulls.rows <= evidence.proven_nulls) return Verdict::noise;
  if (images.rows > 0) {
    return are_within_noise(nulls, images, *columns, sum) ? Verdict::noise : Verdict::real;
  }
  if (evidence.reader == nullptr) return Verdict::real;
  const Reader& reader = *evidence.reader;
  const Scratch scratch;
  const auto described = [&] {
    return describe(scratch, reader.state, sample_size_of(reader.rows));
  };
  const auto total = zeros(scratch, 1, 1);
  total(0, 0) = total_square(reader, columns == nullptr ? described() : *columns, nulls);
  if (total(0, 0) <= arithmetic_noise * arithmetic_noise) return Verdict::zero;
  const double along_sum = dot(nulls.data, sum.direction.data, nulls.cols);
  const double least_allowance = min(sum.allowance, sum_allowance * arithmetic_noise);
  if (nulls.rows == 1 && is_sum(along_sum * along_sum) && sqrt(total(0, 0)) <= least_allowance) {
    return Verdict::noise;
  }

  reader.verify_rounding();
  const Columns<double> verified = described();
  const auto products =
      nulls.rows == 1 ? total : measure_directions(scratch, reader, verified, nulls, true);
  return are_within_noise(nulls, products, verified, sum) ? Verdict::noise : Verdict::real;
}

// In units of the thresholds, noise is whatever has a singular value of at most 1.
Matrix<double> noise_directions(Arena& arena, const Matrix<double>& factor,
                                const Columns<double>& columns, const PlainSum<double>& sum) {
  const Index size = columns.size();
  const auto nulls = matrix(arena, size, size);
  const Scratch scratch(arena);
  double* inverses = squared_thresholds(scratch, columns);
  for (Index j = 0; j < size; ++j) inverses[j] = 1 / sqrt(inverses[j]);
  const auto relative = zeros(scratch, size, size);
  copy(factor, relative);
  if (sum.is_noise) project_out(relative, sum.direction);
  scale_columns(relative, inverses);
  const Svd parts = svd(scratch, transposed_copy(scratch, relative));
  const Index rank =
      std::count_if(parts.values, parts.values + size, [](double s) { return s > 1; });
  const auto found = parts.left.middle_rows(rank, size - rank);
  scale_columns(found, inverses);
  copy(svd(scratch, found).right, nulls);
  return nulls.top(found.rows);
}

template double* squared_thresholds(Arena&, const Columns<double>&);
template Lanes* squared_thresholds(Arena&, const Columns<Lanes>&);
template PlainSum<double> plain_sum(Arena&, const Columns<double>&, RankEvidences, bool,
                                    FunctionRef<double(const Matrix<double>&)>);
template PlainSum<Lanes> plain_sum(Arena&, const Columns<Lanes>&, RankEvidences, Mask,
                                   FunctionRef<Lanes(const Matrix<Lanes>&)>);
template bool is_clear_of_noise(const Matrix<double>&, const double*, double&);
template Mask is_clear_of_noise(const Matrix<Lanes>&, const Lanes*, Lanes&);

}  // namespace cancor
