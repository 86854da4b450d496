#include "linalg/basis.hpp"

#include "linalg/cholesky.hpp"

namespace cancor {

const Basis* rescaled(Arena& arena, const Basis& basis, const double* factors) {
  const Basis out{copied(arena, basis.from_columns), copied(arena, basis.to_columns)};
  for (const auto& m : {out.from_columns, out.to_columns}) {
    for_each_row(m, [&](Index i) {
      scale_columns(m.middle_rows(i, 1), factors);
      scale_row(m, i, factors[i] > 0 ? 1 / factors[i] : 0);
      m(i, i) = 1;
    });
  }
  return arena.filled(1, out);
}

const Basis* decorrelating(Arena& arena, const Matrix<double>& products, const double* shifts,
                           const Basis* old) {
  const Index size = products.rows;
  auto upper = matrix(arena, size, size);
  for (int attempt = 0; attempt == 0 || (attempt < 8 && !has_all_pivots(upper)); ++attempt) {
    copy(products, upper);
    for (Index j = 0; j < size; ++j) {
      upper(j, j) = shifts[j] > 0 ? upper(j, j) + std::ldexp(shifts[j], 4 * attempt) : 1;
    }
    factorise_in_place(upper);
  }
  for_each_row(upper, [&](Index i) {
    std::fill_n(upper.row(i), i, 0.0);
    scale_row(upper, i, upper(i, i) > 0 ? 1 / upper(i, i) : 0);
    upper(i, i) = 1;
  });
  if (old != nullptr) {
    upper = product(arena, upper, old->to_columns, {.left = Part::upper, .right = Part::upper});
  }
  return arena.filled(1, Basis{triangular_inverse(arena, upper), upper});
}

double* squares_of_columns(Arena& arena, const Basis& basis, const double* squares) {
  const Matrix<double>& terms = basis.to_columns;
  const auto out = zeros(arena, 1, terms.cols);
  for (Index i = 0; i < terms.rows; ++i) {
    for (Index j = i / lanes; j < terms.packs(); ++j) {
      out.pack_row(0)[j] += terms.pack_row(i)[j] * (terms.pack_row(i)[j] * squares[i]);
    }
  }
  return out.data;
}

void InBasis::operator()(Index first_row, Index first_pack, const Block& out) const {
  for (const int run : {0, 1}) {
    const Index start = run * columns_.second_run_start() / lanes;
    const Index begin = std::max(first_pack, start);
    const Index end = std::min(first_pack + out.packs, start + ceil_div(columns_.runs[run], lanes));
    if (begin >= end) continue;
    const Block target = out.columns(begin - first_pack, end - begin);
    if (bases_[run] == nullptr) {
      columns_.load(first_row, begin, target);
      continue;
    }
    const Index depth = std::min((end - start) * lanes, columns_.runs[run]);
    const Block map = Block(bases_[run]->from_columns).columns(begin - start, end - begin);
    const Scratch scratch;
    const auto rows =
        matrix(scratch, std::min<Index>(out.rows, depth <= 64 ? 32 : 64), (end - start) * lanes);
    for (Index i = 0; i < out.rows; i += rows.rows) {
      const auto values = rows.block(0, 0, std::min(rows.rows, out.rows - i), depth);
      columns_.load(first_row + i, start, values);
      multiply_by_upper(target.part(i, 0, values.rows, target.packs), values, map,
                        (begin - start) * lanes);
    }
  }
}

}  // namespace cancor
