#include "views/kernel.hpp"

#include "cancor/error.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/message.hpp"
#include "runtime/random.hpp"
#include "summary/columns.hpp"

namespace cancor {
namespace {

Selection choose_landmarks(Arena& arena, const Table& table, const Selection& rows,
                           const Features& wanted) {
  Index* chosen = arena.take<Index>(rows.count);
  for (Index i = 0; i < rows.count; ++i) chosen[i] = rows.source(i);
  Index count = std::min(wanted.landmarks, rows.count);
  if (wanted.landmark_rows.empty()) {
    Random(0, 0).shuffle(chosen, rows.count);
  } else {
    bool* listed = arena.filled(table.rows, false);
    for (const Index row : wanted.landmark_rows) {
      if (row < 0 || row >= table.rows)
        throw Error(message("landmarks names row ", row, ", but there are ", table.rows, " rows"));
      listed[row] = true;
    }
    count = std::remove_if(chosen, chosen + rows.count,
                           [&](Index row) { return !std::exchange(listed[row], false); }) -
            chosen;
  }
  if (count == 0)
    throw Error("none of the landmarks is among the rows to fit; give more, or a count");
  std::sort(chosen, chosen + count);
  return {count, chosen};
}

/// The median of the squared distances between rows; of those that differ, if most do not.
double median_distance(const Matrix<double>& rows) {
  const Scratch scratch;
  const auto products = product(scratch, rows, transposed_copy(scratch, rows));
  std::vector<double> distances;
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < i; ++j)
      distances.push_back(products(i, i) + products(j, j) - 2 * products(i, j));
  }
  const auto is_zero = [](double distance) { return distance < 1e-12; };
  if (2 * std::ranges::count_if(distances, is_zero) >= std::ssize(distances))
    std::erase_if(distances, is_zero);
  if (distances.empty()) return 1;
  const auto middle = distances.begin() + std::ssize(distances) / 2;
  std::nth_element(distances.begin(), middle, distances.end());
  return distances.size() % 2 == 1 ? *middle
                                   : (*middle + *std::max_element(distances.begin(), middle)) / 2;
}

}  // namespace

Index most_features(const Features& wanted, Index rows) {
  return std::min(
      rows, wanted.landmark_rows.empty() ? wanted.landmarks : std::ssize(wanted.landmark_rows));
}

KernelFeatures::KernelFeatures(Arena& arena, const Table& table, const char* name, const Rows& rows,
                               const Features& wanted)
    : input_(table),
      kind_(wanted.kernel),
      gamma_(wanted.gamma),
      degree_(wanted.degree),
      scaling_(matrix(arena, 2, table.cols)) {
  Reader reader(arena, table, rows, name);
  reader.guess_shift();
  const Columns<double> columns = surveyed_columns(arena, reader, sample_size_of(rows));
  if (columns.varying() == 0) throw Error(message("every column of ", name, " is constant"));
  for (Index j = 0; j < table.cols; ++j) scaling_(0, j) = mean_of(reader.state, j);
  as_array(scaling_).row(1) = inverse_or_zero(as_vector(columns.std, table.cols));

  const Selection chosen = choose_landmarks(arena, table, rows, wanted);
  const auto candidates = standardised(arena, chosen, 0, chosen.count);
  if (gamma_ == 0) gamma_ = 1 / median_distance(candidates);
  take_landmarks(arena, candidates);
  const auto among = kernel(arena, candidates, 0, chosen.count);
  const double largest = as_array(among).maxCoeff();
  if (!(largest < 1e150)) throw Error("the kernel overflows; lower gamma or degree");
  const bool* independent = independent_columns(arena, among, 1e-12 * largest);
  Index* kept = arena.take<Index>(chosen.count);
  Selection subset{0, kept};
  for (Index i = 0; i < chosen.count; ++i) {
    if (independent[i]) kept[subset.count++] = i;
  }
  const auto rest = take_rows(arena, candidates, subset);
  take_landmarks(arena, rest);
  map_ = transposed_copy(
      arena, cholesky(arena, kernel(arena, rest, 0, rest.rows), 1e-14 * largest).inverse);
}

KernelFeatures::KernelFeatures(Arena& arena, const Table& table, const double* record,
                               const Layout& layout, int side, bool mapped)
    : input_(table) {
  const KernelLayout& at = layout.kernels[side];
  const Index size = layout.sides[side].cols;
  kind_ = static_cast<Kernel>(
      std::clamp(record[at.parameters] > 0 ? record[at.parameters] : 1.0, 1.0, 3.0));
  gamma_ = record[at.parameters + 1];
  degree_ = record[at.parameters + 2];
  scaling_ = padded(arena, record + at.scaling, 2, table.cols);
  take_landmarks(arena, padded(arena, record + at.landmarks, size, table.cols));
  if (mapped) map_ = padded(arena, record + at.map, size, size);
}

void KernelFeatures::write(const Layout& layout, int side, double* record) const {
  const KernelLayout& at = layout.kernels[side];
  const Index cols = input_.cols;
  std::ranges::copy(std::array{static_cast<double>(kind_), gamma_, degree_},
                    record + at.parameters);
  field_of(record, at.scaling, 2, cols) = as_array(scaling_);
  field_of(record, at.landmarks, count(), cols) = as_array(landmarks_).transpose();
  field_of(record, at.map, count(), layout.sides[side].cols).leftCols(count()) = as_array(map_);
}

void KernelFeatures::take_landmarks(Arena& arena, const Matrix<double>& rows) {
  landmarks_ = transposed_copy(arena, rows);
  squares_ = zero_vector(arena, rows.rows);
  column_dots(landmarks_, landmarks_, squares_);
}

Matrix<double> KernelFeatures::standardised(Arena& arena, const Selection& rows, Index first,
                                            Index count) const {
  const auto out = matrix(arena, count, input_.cols);
  read_part(input_, rows, first, 0, out);
  as_array(out) =
      (as_array(out).rowwise() - as_array(scaling_).row(0)).rowwise() * as_array(scaling_).row(1);
  return out;
}

Matrix<double> KernelFeatures::kernel(Arena& arena, const Matrix<double>& rows, Index first,
                                      Index count) const {
  const auto out = product(arena, rows, landmarks_.block(0, first, rows.cols, count));
  for (Index i = 0; i < out.rows; ++i) {
    auto values = as_vector(out.row(i), count);
    const double square = dot(rows.row(i), rows.row(i), rows.cols);
    if (kind_ == Kernel::poly) values = (gamma_ * values + 1).pow(degree_);
    if (kind_ == Kernel::rbf)
      values = (gamma_ * (2 * values - square - as_vector(squares_ + first, count))).exp();
    if (!std::isfinite(square)) values = not_a_number;
    std::fill(out.row(i) + count, out.row(i) + round_up(count, lanes), 0.0);
  }
  return out;
}

void KernelFeatures::read(const Selection& rows, Index first_row, Index first_col,
                          const Matrix<double>& out) const {
  const Index start = first_col / lanes * lanes;
  const Index end = first_col + out.cols;
  for (Index i = 0; i < out.rows; i += block_rows) {
    const Scratch scratch;
    const auto inputs =
        standardised(scratch, rows, first_row + i, std::min(block_rows, out.rows - i));
    auto values =
        kernel(scratch, inputs, map_.rows > 0 ? 0 : start, map_.rows > 0 ? end : end - start);
    if (map_.rows > 0) {
      const auto features = matrix(scratch, inputs.rows, end - start);
      multiply_by_upper(features, values, map_.block(0, start, end, end - start), start);
      values = features;
    }
    as_array(out).middleRows(i, inputs.rows) = as_array(values).rightCols(out.cols);
  }
}

}  // namespace cancor
