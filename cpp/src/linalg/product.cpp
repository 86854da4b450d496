#include "linalg/product.hpp"

#include <utility>

#include "linalg/partial_sums.hpp"

namespace cancor {
namespace {

/// Rows x Packs sums stay in registers for the whole inner dimension.
/// `Streaming` operands are panels, whose strides are then constants, and come with a prefetcher.
/// With floats for T, `b` holds FloatPacks; `c` is of doubles all the same.
template <class T, bool Streaming, int Rows, int Packs>
void tile(const Block& c, const Factor<T>& a, const Block& b, Update update,
          Prefetcher* prefetcher) {
  // Too few sums cannot hide the latency of an addition: keep two sets, for even and odd terms.
  constexpr int sets = Rows * Packs <= 5 ? 2 : 1;
  using Register = RegisterOf<T>;
  constexpr int halves = packs_per_register<T>;
  std::array<std::array<std::array<Register, Packs>, Rows>, sets> sums;
  CANCOR_UNROLL
  for (int s = 0; s < sets; ++s) {
    CANCOR_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) sums[s][i][j] = 0.0F;
    }
  }
  if (Packs == tile_packs && a.depth >= 128) {  // A long sum leaves time to fetch its result.
    CANCOR_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CANCOR_UNROLL
      for (int j = 0; j < Packs * halves; j += 8 / lanes)
        prefetch(reinterpret_cast<std::uintptr_t>(&c(i, j)));
    }
  }
  Prefetcher ahead = Streaming ? *prefetcher : Prefetcher(nullptr, 0, 0);
  const Index a_row = Streaming ? 1 : a.row_step;
  const Index a_depth = Streaming ? halves * lanes : a.depth_step;
  const Index b_depth = Streaming ? 1 : b.row_step;
  const Index b_pack = b.pack_step;
  const T* left = a.data;
  const auto* right = reinterpret_cast<const Register*>(b.data);
  for (Index remaining = a.depth; remaining > 0; remaining -= sets) {
    CANCOR_UNROLL
    for (int s = 0; s < sets; ++s) {
      if (s > 0 && s >= remaining) break;
      if constexpr (Streaming) ahead.step();
      std::array<Register, Packs> row;
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) row[j] = right[j * b_pack];
      CANCOR_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Register factor = left[i * a_row];
        CANCOR_UNROLL
        for (int j = 0; j < Packs; ++j) sums[s][i][j] += factor * row[j];
      }
      left += a_depth;
      right += b_depth;
    }
  }
  if constexpr (Streaming) *prefetcher = ahead;
  const Block out = c;
  const Pack sign = update == Update::subtract ? -1.0 : 1.0;
  CANCOR_UNROLL
  for (int i = 0; i < Rows; ++i) {
    CANCOR_UNROLL
    for (int j = 0; j < Packs * halves; ++j) {
      Register both = sums[0][i][j / halves];
      if (sets > 1) both += sums[sets - 1][i][j / halves];
      const Pack sum = pack_in(both, j % halves);
      out(i, j) = update == Update::assign ? sum : out(i, j) + sign * sum;
    }
  }
}

template <class T, bool Streaming, std::size_t... I>
constexpr auto tile_table(std::index_sequence<I...> /*unused*/) {
  return std::array{&tile<T, Streaming, I / tile_packs + 1, I % tile_packs + 1>...};
}

template <class T>
constexpr auto tiles = tile_table<T, false>(std::make_index_sequence<tile_rows * tile_packs>());
template <class Real>
constexpr auto streaming_tiles =
    tile_table<Real, true>(std::make_index_sequence<lanes * tile_packs>());

/// Splits a remainder of tile_packs + 1 evenly: tiles of one Pack are the least efficient.
constexpr Index next_tile_packs(Index remaining) {
  return remaining == tile_packs + 1 ? 2 : std::min(tile_packs, remaining);
}

/// Where a block lies in the whole product, which decides the zeros that it may skip.
struct Origin {
  Index row = 0;
  Index col = 0;
  Index depth = 0;
};

struct Range {
  Index begin;
  Index end;
};

/// The terms of the inner sum that are not known to be zero, for a rectangle of the result.
CANCOR_INLINE Range nonzero_terms(const Form& form, Range terms, Range rows, Range cols) {
  if (form.left == Part::lower) terms.end = std::min(terms.end, rows.end);
  if (form.left == Part::upper) terms.begin = std::max(terms.begin, rows.begin);
  if (form.right == Part::lower) terms.begin = std::max(terms.begin, cols.begin);
  if (form.right == Part::upper) terms.end = std::min(terms.end, cols.end);
  return {std::min(terms.begin, terms.end), terms.end};
}

template <class T>
CANCOR_INLINE void multiply_tiles(const Block& c, const Factor<T>& a, const Block& b,
                                  const Form& form, Origin origin) {
  constexpr Index width = per_pack<T>;
  for (Index i = 0; i < c.rows; i += tile_rows) {
    const Index height = std::min(tile_rows, c.rows - i);
    const Range rows{origin.row + i, origin.row + i + height};
    Range packs{0, c.packs};
    if (form.result == Part::lower) {
      packs.end = std::min(c.packs, ceil_div(rows.end, width) - origin.col / width);
    } else if (form.result == Part::upper) {
      packs.begin = std::max<Index>(0, rows.begin / width - origin.col / width);
    }
    for (Index j = packs.begin, count = 0; j < packs.end; j += count) {
      count = next_tile_packs(packs.end - j);
      const Range terms = nonzero_terms(form, {origin.depth, origin.depth + a.depth}, rows,
                                        {origin.col + j * width, origin.col + (j + count) * width});
      const Index skip = std::max<Index>(terms.begin - origin.depth, 0);
      const Factor<T> left(a.data + i * a.row_step + skip * a.depth_step, terms.end - terms.begin,
                           a.row_step, a.depth_step);
      tiles<T>[(height - 1) * tile_packs + count - 1](c.part(i, j, height, count), left,
                                                      b.part(skip, j, left.depth, count),
                                                      form.update, nullptr);
    }
  }
}

/// Each task owns a rectangle of c, and copies its share of b into panels that fit the L2 cache.
void multiply_large(const Matrix<double>& c, const Factor<double>& a, const Matrix<double>& b,
                    const Form& form) {
  constexpr Index depth_step = 256;
  constexpr Index most_cols = 192;
  const Index across = ceil_div(c.cols, most_cols);
  const Index width = round_up(ceil_div(c.cols, across), lanes * tile_packs);
  const Index down = std::max(ceil_div(c.rows, 256), std::min(ceil_div(c.rows, 32), 8 / across));
  const Index height = round_up(ceil_div(c.rows, down), std::max(tile_rows, lanes));
  parallel_for(across * down, work_of(2, c.rows, b.stride, a.depth), [&](Index task) {
    const Range rows{task / across * height, std::min(c.rows, (task / across + 1) * height)};
    const Range cols{task % across * width, std::min(c.cols, (task % across + 1) * width)};
    if (rows.begin >= rows.end || cols.begin >= cols.end) return;
    if (form.result == Part::lower && cols.begin >= rows.end) return;
    if (form.result == Part::upper && cols.end <= rows.begin) return;
    const Block out = c.block(rows.begin, cols.begin, rows.end - rows.begin, cols.end - cols.begin);
    const Scratch scratch;
    const Block packed = panels(scratch, std::min(depth_step, a.depth), out.packs);
    const Range terms = nonzero_terms(form, {0, a.depth}, rows, cols);
    Form step = form;
    for (Index k = terms.begin; k == terms.begin || k < terms.end; k += depth_step) {
      const Index depth = std::min(depth_step, terms.end - k);
      copy_to_panels(Block(b).part(k, cols.begin / lanes, depth, out.packs), packed);
      const Factor<double> left(a.data + rows.begin * a.row_step + k * a.depth_step, depth,
                                a.row_step, a.depth_step);
      multiply_tiles(out, left, packed, step, {rows.begin, cols.begin, k});
      if (step.update == Update::assign) step.update = Update::add;
    }
  });
}

/// For a small result with a long inner dimension: the tasks share that, and nothing is copied.
void multiply_deep(const Matrix<double>& c, const Factor<double>& a, const Matrix<double>& b,
                   const Form& form) {
  const Scratch scratch;
  const auto total = zeros(scratch, c.rows, c.cols);
  const double work = work_of(2 * c.rows + 20, c.packs() * lanes, a.depth);
  sum_over_rows(total, a.depth, work, [&](Index first, Index count, const Matrix<double>& sums) {
    const Factor<double> left(a.data + first * a.depth_step, count, a.row_step, a.depth_step);
    multiply_tiles(sums, left, b.middle_rows(first, count),
                   {.update = Update::add, .result = form.result}, {});
  });
  if (form.update == Update::assign) return copy(total, c);
  for (Index i = 0; i < c.rows; ++i)
    add_row(c, i, form.update == Update::add ? 1.0 : -1.0, total, i);
}

}  // namespace

template <class T>
void multiply(const Matrix<T>& c, const std::type_identity_t<Factor<T>>& a, const Matrix<T>& b,
              Form form) {
  const Index packs = c.packs();
  if (c.rows > 0 && c.rows <= tile_rows && packs == 1 && a.depth <= tile_rows && !in_lanes<T>) {
    return tiles<T>[(c.rows - 1) * tile_packs](c, a, b, form.update, nullptr);  // No zeros to skip.
  }
  if constexpr (!in_lanes<T>) {
    const bool cached = a.depth * b.stride <= 40'000;
    if (work_of(2, c.rows, packs * lanes, a.depth) > (cached ? parallel_threshold : 1e6)) {
      const bool deep =
          c.rows * c.cols <= 40'000 && a.depth >= 8 * std::max(c.rows, c.cols) && a.depth >= 1024;
      return deep ? multiply_deep(c, a, b, form) : multiply_large(c, a, b, form);
    }
  }
  multiply_tiles<T>(c, a, b, form, {});
}

// Eight rows at a time, which fill whole cache lines of the panels.
void copy_to_panels(const Block& from, const Block& to) {
  const Index step = from.row_step;
  Index i = 0;
  for (; i + 8 <= from.rows; i += 8) {
    for (Index j = 0; j < from.packs; ++j) {
      const Pack* source = &from(i, j);
      Pack* target = &to(i, j);
      CANCOR_UNROLL
      for (Index r = 0; r < 8; ++r) target[r] = source[r * step];
    }
  }
  for (; i < from.rows; ++i) {
    for (Index j = 0; j < from.packs; ++j) to(i, j) = from(i, j);
  }
}

void multiply_block(const Block& c, const Factor<double>& a, const Block& b, Update update) {
  multiply_tiles(c, a, b, {update}, {});
}

void multiply_by_upper(const Block& c, const Factor<double>& a, const Block& b, Index first_col) {
  // So much of b stays in the cache for all rows. Narrow tiles spend less on the zeros of a small
  // b.
  const Index strip = a.depth <= 32 * lanes ? 2 : 8 * tile_packs;
  for (Index j = 0; j < c.packs; j += strip) {
    const Index packs = std::min(strip, c.packs - j);
    multiply_tiles(c.columns(j, packs), a, b.columns(j, packs), {.right = Part::upper},
                   {.col = first_col + j * lanes});
  }
}

Index Prefetcher::terms_per_row(Index packs) { return ceil_div(packs, tile_packs); }

template <class Real>
void multiply_panels(const Block& c, const Block& a, Index pack, const Block& b, Update update,
                     Prefetcher& prefetcher) {
  constexpr Index halves = packs_per_register<Real>;
  const auto* columns = reinterpret_cast<const Real*>(&a(0, pack / halves));
  const Factor<Real> left(columns + pack % halves * lanes, a.rows, 1, halves * lanes);
  for (Index j = 0, count = 0; j < b.packs; j += count) {
    count = next_tile_packs(b.packs - j);
    streaming_tiles<Real>[(c.rows - 1) * tile_packs + count - 1](
        c.columns(j* halves, count* halves), left, b.columns(j, count), update, & prefetcher);
  }
}

Matrix<double> cross_panels(Arena& arena, const Block& a, Index cols, const Block& b) {
  const auto c = matrix(arena, cols, b.packs * lanes);
  const auto nothing = reinterpret_cast<std::uintptr_t>(c.data);
  Prefetcher idle(&nothing, 0, 0);
  const Index depth = ceil_div(a.rows, ceil_div(a.rows, 256));
  constexpr Index band = 16 * tile_packs;
  for (Index j = 0; j < b.packs; j += band) {
    const Index packs = std::min(band, b.packs - j);
    for (Index k = 0; k < a.rows; k += depth) {
      const Index count = std::min(depth, a.rows - k);
      for (Index i = 0; i < cols; i += lanes) {
        multiply_panels<double>(Block(c).part(i, j, std::min(lanes, cols - i), packs),
                                a.part(k, 0, count, a.packs), i / lanes, b.part(k, j, count, packs),
                                k == 0 ? Update::assign : Update::add, idle);
      }
      if (work_of(a.rows, cols, b.packs) > 1e7) checkpoint();
    }
  }
  return c;
}

template void multiply(const Matrix<double>&, const Factor<double>&, const Matrix<double>&, Form);
template void multiply(const Matrix<Pack>&, const Factor<Pack>&, const Matrix<Pack>&, Form);
template void multiply_panels<double>(const Block&, const Block&, Index, const Block&, Update,
                                      Prefetcher&);
template void multiply_panels<float>(const Block&, const Block&, Index, const Block&, Update,
                                     Prefetcher&);

// These two take four rows at a time, which keeps several fetches and sums under way.
void row_dots(const Matrix<double>& m, std::span<const Index> rows, const double* vector,
              double* out) {
  const Index count = std::ssize(rows);
  for (Index i = 0; i < count; i += 4) {
    std::array<const Pack*, 4> from;
    std::array<Pack, 4> sums{0.0, 0.0, 0.0, 0.0};
    for (Index r = 0; r < 4; ++r) from[r] = m.pack_row(rows[std::min(i + r, count - 1)]);
    for (Index j = 0; j < m.packs(); ++j) {
      CANCOR_UNROLL
      for (Index r = 0; r < 4; ++r) sums[r] += from[r][j] * Pack::load(vector + j * lanes);
    }
    for (Index r = 0; r < std::min<Index>(4, count - i); ++r) out[i + r] = sum_of_lanes(sums[r]);
  }
}

void add_rows(const Matrix<double>& m, std::span<const Index> rows, const double* factors,
              double* sum) {
  const Index count = std::ssize(rows);
  for (Index i = 0; i < count; i += 4) {
    std::array<const Pack*, 4> from;
    std::array<Pack, 4> by;
    for (Index r = 0; r < 4; ++r) {
      from[r] = m.pack_row(rows[std::min(i + r, count - 1)]);
      by[r] = i + r < count ? factors[i + r] : 0;
    }
    for (Index j = 0; j < m.packs(); ++j) {
      const Pack terms =
          (by[0] * from[0][j] + by[1] * from[1][j]) + (by[2] * from[2][j] + by[3] * from[3][j]);
      (Pack::load(sum + j * lanes) + terms).store(sum + j * lanes);
    }
  }
}

}  // namespace cancor
