#include "whitening/row_space.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "runtime/parallel.hpp"
#include "whitening/preconditioner.hpp"

namespace cancor {
namespace {

/// Loads Z diag(ratio).
Reader in_metric(Arena& arena, const Reader& reader, const Columns<double>& columns, bool scaled) {
  return reader.standardised(columns.state,
                             scaled ? columns.gain : gains_in_metric(arena, columns, scaled));
}

/// Loads the transpose of a reader's matrix.
struct Transposed {
  const Reader& reader;

  void operator()(Index first_col, Index first_pack, const Block& out) const {
    const Scratch scratch;
    // Where columns are contiguous, each must give whole cache lines.
    const Index height =
        std::abs(reader.table.row_stride) < std::abs(reader.table.col_stride) ? 32 : lanes;
    const auto strip = matrix(scratch, height, round_up(out.rows, lanes));
    for (Index pack = 0; pack < out.packs; ++pack) {
      const Index first_row = (first_pack + pack) * lanes;
      const Index left = std::min(reader.rows.count - first_row, (out.packs - pack) * lanes);
      const Index place = pack * lanes % height;
      if (place == 0)
        reader.load(first_row, first_col / lanes,
                    strip.block(0, 0, std::min(height, left), out.rows));
      const auto rows = strip.block(place, 0, std::min(lanes, left), out.rows);
      transpose(rows, {reinterpret_cast<double*>(&out(0, pack)), out.rows, rows.rows,
                       out.row_step * lanes});
    }
  }
  Index operator()(Index first_col, Index count, std::uintptr_t* lines, Index room) const {
    Table next = reader.table;
    next.cols = std::min(count, next.cols - first_col - count);
    return next.cols <= 0 ? 0
                          : list_lines(next, reader.rows, 0, reader.rows.count,
                                       (first_col + count) * next.col_stride, lines, room);
  }
  RowStream stream() const { return {reader.table.cols, {reader.rows.count, 0}, *this, *this}; }
};

/// As rows: the directions that centring and the confounds have emptied.
Matrix<double> emptied_directions(Arena& arena, const Reader& reader) {
  const Rows& rows = reader.rows;
  const auto out = matrix(arena, 1 + reader.confound_basis.cols, rows.count);
  for (Index i = 0; i < rows.count; ++i) {
    out(0, i) = rows.root(i) / sqrt(rows.mass);
  }
  transpose(reader.confound_basis, out.middle_rows(1, out.rows - 1));
  return out;
}

/// Gives the emptied directions of the rows' products the mean eigenvalue. Returns the largest
/// entry from before.
double fill(const Matrix<double>& products, const Matrix<double>& emptied) {
  double total = 0;
  double largest = 0;
  for (Index i = 0; i < products.rows; ++i) {
    total += products(i, i);
    largest = max(largest, products(i, i));
  }
  const Scratch scratch;
  const auto filling = copied(scratch, emptied);
  for (Index i = 0; i < filling.rows; ++i) scale_row(filling, i, total / work_of(products.rows));
  multiply(products, transposed(emptied), filling, {Update::add});
  return largest;
}

/// Calls take(j, values, step) with column j of (combinations Z), whose entries are `step` apart.
template <class Consumer>
void combine_rows(const Reader& reader, const Matrix<double>& combinations, const Consumer& take) {
  const Index n = combinations.cols;
  const Index cols = reader.table.cols;
  parallel_for(
      ceil_div(cols, band_cols), work_of(n, cols, 2 * combinations.rows + 30), [&](Index band) {
        const Index first_col = band * band_cols;
        const Scratch scratch;
        const auto out = matrix(scratch, combinations.rows, std::min(band_cols, cols - first_col));
        const Block buffer = panels(scratch, std::min(block_rows, n), out.packs());
        for (Index first = 0; first < n; first += buffer.rows) {
          const Block block = buffer.top(std::min(buffer.rows, n - first));
          reader.load(first, first_col / lanes, block);
          multiply_block(out, combinations.block(0, first, out.rows, block.rows), block,
                         first == 0 ? Update::assign : Update::add);
        }
        for (Index j = 0; j < out.cols; ++j) take(first_col + j, &out(0, j), out.stride);
      });
}

}  // namespace

Matrix<double> row_products(Arena& arena, const Reader& reader, const Columns<double>& columns,
                            bool scaled) {
  const Reader values = in_metric(arena, reader, columns, scaled);
  const Transposed transposed{values};
  const Index n = reader.rows.count;
  const auto products = gram(arena, transposed.stream(), nullptr).products.block(0, 0, n, n);
  mirror_lower(products);
  return products;
}

bool part_shows_full_row_rank(const Reader& reader, const Columns<double>& columns) {
  const Scratch scratch;
  const Index n = reader.rows.count;
  Reader part = reader;
  part.table.cols = std::min(reader.table.cols, round_up(n + n / 32 + 32, lanes));
  const auto margin = row_products(scratch, part, columns, true);
  const double largest = fill(margin, emptied_directions(scratch, reader));
  const double noise = row_threshold(columns, n, true);
  for (Index i = 0; i < n; ++i) margin(i, i) -= noise * noise + product_error(n) * largest;
  factorise_in_place(margin);
  return has_all_pivots(margin);
}

// With G = L L', the n columns of L stand in for the side's own, and are whitened as those are.
std::optional<WhitenedView<double>> whiten_rows(Arena& arena, const Matrix<double>& products,
                                                const Reader& reader,
                                                const Columns<double>& columns, double dimension,
                                                double reg, bool scaled) {
  const Index n = products.rows;
  const auto filled = copied(arena, products);
  const auto penalised = matrix(arena, n, n);
  const Scratch scratch(arena);  // Only those two outlast the call, as the side's maps.
  const auto emptied = emptied_directions(arena, reader);
  const double largest = fill(filled, emptied);
  const auto [upper, inverse] = cholesky(arena, filled, 0);
  const auto plain = bound_error(largest, inverse, default_tolerance);
  const double noise = row_threshold(columns, n, scaled);
  const double noise_share = noise * noise * sum_of_squares(inverse);
  // Weights come through the inverse, which must keep a few digits even under a penalty.
  if (!has_all_pivots(upper) || !(plain.any_pair < 1e-4) || noise_share >= 1) return std::nullopt;
  const bool resolved = plain.holds();
  if (!resolved && !scaled) return std::nullopt;

  const auto penalty = penalty_of(reg, scaled, columns.std, columns.size());
  {
    const Scratch briefly(arena);
    multiply(penalised, upper, transposed_copy(arena, upper),
             {.left = Part::upper, .right = Part::lower, .result = Part::upper});
  }
  for_each_row(penalised, [&](Index i) {
    const Index first = i / lanes * lanes;
    scale_row(penalised.block(0, first, n, n - first), i, penalty.keep);
    penalised(i, i) += penalty.add;
  });
  const auto map = cholesky(arena, penalised, 0).inverse;
  // A penalty can make up for an ill-conditioned G, except in pairs of very small variance.
  ErrorBound<double> error{.any_pair = plain.any_pair};
  if (!resolved) {
    error = bound_error(penalty.keep * largest, map, default_tolerance);
    error.per_weight = plain.per_weight;
    if (!error.holds()) return std::nullopt;
  }
  const auto scores = penalised;
  multiply(scores, map, upper, {.left = Part::lower, .right = Part::upper});
  const auto to_weights = upper;
  multiply(to_weights, map, inverse, {.left = Part::lower, .right = Part::lower});
  const auto emptied_columns = transposed_copy(arena, emptied);
  for (const auto& rows : {scores, to_weights}) {
    multiply(rows, product(arena, rows, emptied_columns), emptied, {Update::subtract});
  }
  return WhitenedView<double>{.columns = columns,
                              .to_weights = to_weights,
                              .to_loadings = scores,
                              .rank = dimension,
                              .reg = reg,
                              .scaled = scaled,
                              .error = error,
                              .noise_share = noise_share,
                              .reader = &reader,
                              .wide = true};
}

PrincipalAxes axes_of_rows(Arena& arena, const Matrix<double>& products, const Reader& reader,
                           const Columns<double>& columns, double dimension, bool scaled,
                           double tolerance) {
  const Index n = products.rows;
  auto rank = static_cast<Index>(max(dimension, 0.0));
  auto [values, vectors] = symmetric_eigen(arena, copied(arena, products), rank, rank);
  Matrix<double> basis;
  if (rank == 0 || product_rounding * values[0] < tolerance * values[rank - 1]) {
    for (Index i = 0; i < rank; ++i) values[i] = sqrt(values[i]);
    basis = transposed_copy(arena, vectors);
  } else {
    const Reader rows = in_metric(arena, reader, columns, scaled);
    const Transposed transposed{rows};
    const auto quick = preconditioned_factor(arena, transposed.stream(), products);
    const auto factor =
        quick ? *quick : triangular_factor(arena, transposed.stream()).block(0, 0, n, n);
    const Svd parts = svd(arena, transposed_copy(arena, factor));
    values = parts.values;
    basis = parts.left;
  }
  const double noise = row_threshold(columns, n, scaled);
  while (rank > 0 && values[rank - 1] <= max(noise, arithmetic_noise * values[0])) --rank;

  basis = basis.top(rank);
  PrincipalAxes axes{columns, values, basis, basis, basis, scaled, 0, &reader, true};
  axes.to_weights = to_basis(arena, axes);  // U' / values
  axes.noise_share = noise * noise * sum_of_squares(axes.to_weights);
  return axes;
}

// Weights come from the rows at the cost of eps kappa^2 in their scores. Where that matters, one
// step of refinement against the scores that they should give removes it.
void expand_rows(const WhitenedView<double>& side, const Matrix<double>& for_weights,
                 const Matrix<double>& for_loadings, double* weights, double* loadings) {
  const Columns<double>& columns = side.columns;
  const Reader unit = standardised(*side.reader, columns);
  const auto penalty = penalty_of(1.0, side.scaled, columns.std, columns.size());
  const auto metric_of = [&](Index j) { return std::pow(penalty.ratio(columns.std[j]), 2); };
  const Index k = for_weights.cols;
  const Scratch scratch;
  const auto both = matrix(scratch, 2 * k, for_weights.rows);
  transpose(for_weights, both.top(k));
  transpose(for_loadings, both.middle_rows(k, k));
  combine_rows(unit, both, [&](Index j, const double* values, Index step) {
    const double factor = metric_of(j);
    for (Index c = 0; c < k; ++c) {
      weights[j * k + c] = values[c * step] * factor;
      loadings[j * k + c] = values[(k + c) * step];
    }
  });
  if (side.refinement.rows == 0) return;

  const auto excess = unit.projected(scratch, padded(scratch, weights, columns.size(), k));
  for (Index i = 0; i < excess.rows; ++i) add_row(excess, i, -1.0, for_loadings, i);
  const auto correction =
      cross_product(scratch, product(scratch, side.refinement, excess), side.refinement);
  combine_rows(unit, correction, [&](Index j, const double* values, Index step) {
    for (Index c = 0; c < k; ++c) weights[j * k + c] -= values[c * step] * metric_of(j);
  });
}

Matrix<double> products_with_rows(Arena& arena, const Reader& other, const PrincipalAxes& axes) {
  const auto out = zeros(arena, other.rows.count, axes.reader->rows.count);
  const Scratch scratch(arena);
  const Reader own = in_metric(scratch, *axes.reader, axes.columns, axes.scaled);
  const Reader new_rows = other.standardised(other.state, own.gain);
  sum_over_rows(out, axes.columns.size(), work_of(2, out.rows, out.cols, axes.columns.size()),
                [&](Index first, Index count, const Matrix<double>& sums) {
                  const Scratch local;
                  const auto left = matrix(local, out.rows, count);
                  const auto right = matrix(local, count, out.cols);
                  new_rows.load(0, first / lanes, left);
                  Transposed{own}(first, 0, right);
                  multiply(sums, left, right, {Update::add});
                });
  return out;
}

}  // namespace cancor
