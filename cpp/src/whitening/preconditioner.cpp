#include "whitening/preconditioner.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {

std::optional<Covariances<double>> measure_part(Arena& arena, const Reader& reader, Index count) {
  Index* positions = arena.take<Index>(count);
  for (Index i = 0; i < count; ++i) {
    const Index least = i == 0 ? 0 : positions[i - 1] + 1;
    positions[i] = std::max(scattered_row(i, count, reader.rows.count), least);
  }
  Reader part = reader.at(arena, {count, positions});
  part.settled = part.rounding_verified = true;  // Bad values are for the pass itself to report.
  const auto sums = measure(arena, part, nullptr, sample_size_of(part.rows));
  return part.sound() ? std::optional(sums) : std::nullopt;
}

const Basis* preconditioner(Arena& arena, const SideGram<double>& gram) {
  const Index size = gram.columns.size();
  SideGram<double> plain = gram;
  plain.sample_size.error_growth = 1;
  double* lengths = zero_vector(arena, size);
  for (Index j = 0; j < size; ++j) {
    lengths[j] = gram.columns.gain[j] > 0 ? 1 / gram.columns.gain[j] : 0;
  }
  return rescaled(arena,
                  *decorrelating(arena, gram.products, product_errors(arena, plain), gram.basis),
                  lengths);
}

const Basis* basis_if_needed(Arena& arena, const SideGram<double>& gram,
                             const AccuracyNeed& demand) {
  {
    const Scratch scratch(arena);
    const RankEvidence hopeful{.proven_nulls = gram.columns.size()};
    const std::array evidences{&hopeful};
    const auto [side, map, doubtful] =
        whiten<double>(scratch, gram, gram.basis == nullptr ? demand.reg : 0, demand.scaled,
                       evidences, demand.tolerance);
    if (!doubtful && (demand.for_any_pair ? side.error.holds() : side.error.promises(map.cols))) {
      return nullptr;
    }
  }
  return preconditioner(arena, gram);
}

const Basis* foresee_basis(Arena& arena, const Reader& reader, Index all_cols,
                           const AccuracyNeed& demand) {
  const Index n = reader.rows.count;
  const Index cols = reader.table.cols;
  const Index count = 2 * cols + 32;
  if (cols < 2 || n < 24 * count || work_of(n, all_cols + lanes, all_cols + 20) < 1e7)
    return nullptr;
  auto sums = measure_part(arena, reader, count);
  if (!sums) return nullptr;
  // By so much the inverse of a sample's products overstates that of all rows.
  sums->sample_size.error_growth = work_of(count - cols) / work_of(count);
  return basis_if_needed(arena, correlate_side(arena, *sums, 0), demand);
}

// A direction is at least as long in all the rows as in some, and its noise is that of all.
bool part_shows_full_rank(const Reader& reader, const Columns<double>& columns) {
  const Scratch scratch;
  const Index cols = columns.size();
  const auto sums =
      measure_part(scratch, reader, std::min(reader.rows.count, cols + cols / 32 + 32));
  if (!sums) return false;
  const auto gram = correlate_side<double>(scratch, *sums, 0);
  for (Index j = 0; j < cols; ++j) {
    if ((columns.gain[j] > 0) != (gram.columns.gain[j] > 0)) return false;
    if (columns.gain[j] > 0)
      gram.columns.noise[j] = columns.noise[j] * gram.columns.gain[j] / columns.gain[j];
  }
  return has_full_rank(gram);
}

std::optional<Matrix<double>> preconditioned_factor(Arena& arena, const RowStream& stream,
                                                    const Matrix<double>& products) {
  const Index size = products.rows;
  const double largest = as_array(products).matrix().diagonal().maxCoeff();
  // A column that is only rounding must not become a pivot: it would magnify the floor below.
  const double* shifts = arena.filled(size, product_error(size) * largest);
  const Basis* basis = decorrelating(arena, products, shifts, nullptr);
  const auto second = gram(arena, InBasis(stream, {basis, nullptr}).stream(), nullptr)
                          .products.block(0, 0, size, size);
  mirror_lower(second);
  // The rounding of the new products matters only beside directions that are not noise.
  const double floor = product_rounding * largest * arithmetic_noise * arithmetic_noise;
  double* lengths = zero_vector(arena, size);
  for (Index j = 0; j < size; ++j) {
    second(j, j) += floor + product_rounding * second(j, j);
    lengths[j] = sqrt(second(j, j));
  }
  const auto [upper, inverse] = cholesky(arena, second, 0.0);
  if (!has_all_pivots(upper)) return std::nullopt;
  scale_columns(inverse, lengths);
  for (Index j = 0; j < size; ++j) {
    if (upper(j, j) * upper(j, j) < largest * arithmetic_noise * arithmetic_noise)
      scale_row(inverse, j, 0.0);
  }
  if (!bound_error(1, inverse, default_tolerance).holds()) return std::nullopt;
  return product(arena, upper, basis->to_columns, {.left = Part::upper, .right = Part::upper});
}

}  // namespace cancor
