// Matrix products. One register-tiled kernel serves every size, and lanes too.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// The most rows and registers of a result that the kernel sums at once.
inline constexpr Index tile_rows = many_registers ? 8 : 4;
inline constexpr Index tile_packs = many_registers || lanes > 2 ? 3 : 2;

enum class Update : std::uint8_t { assign, add, subtract };

/// For a factor: where its nonzeros are. For a result: which Packs are wanted.
enum class Part : std::uint8_t { full, lower, upper };

struct Form {
  Update update = Update::assign;
  Part left = Part::full;
  Part right = Part::full;
  Part result = Part::full;
};

/// The left factor of a product: any strides, no padding needed.
template <class T>
struct Factor {
  Factor(const T* values, Index inner, Index row_distance, Index inner_distance)
      : data(values), depth(inner), row_step(row_distance), depth_step(inner_distance) {}
  Factor(const Matrix<T>& m) : Factor(m.data, m.cols, m.stride, 1) {}

  const T* data;
  Index depth;
  Index row_step;
  Index depth_step;
};

template <class T>
Factor<T> transposed(const Matrix<T>& m) {
  return {m.data, m.rows, 1, m.stride};
}

/// c = a b, or as `form` says. Large products are blocked and threaded.
template <class T>
void multiply(const Matrix<T>& c, const std::type_identity_t<Factor<T>>& a, const Matrix<T>& b,
              Form form = {});

template <class T>
Matrix<T> product(Arena& arena, const Matrix<T>& a, const Matrix<T>& b, Form form = {}) {
  const auto c = matrix<T>(arena, a.rows, b.cols);
  multiply(c, a, b, form);
  return c;
}

/// a' b
template <class T>
Matrix<T> cross_product(Arena& arena, const Matrix<T>& a, const Matrix<T>& b, Form form = {}) {
  const auto c = matrix<T>(arena, a.cols, b.cols);
  multiply(c, transposed(a), b, form);
  return c;
}

/// Rows of Packs with free strides, counted in Packs: a row-major matrix, or column panels.
struct Block {
  Block() = default;
  Block(Pack* start, Index height, Index width, Index row_distance, Index pack_distance)
      : data(start), rows(height), packs(width), row_step(row_distance), pack_step(pack_distance) {}
  template <class T>
  Block(const Matrix<T>& m) : Block(m.pack_row(0), m.rows, m.packs(), m.stride / per_pack<T>, 1) {}

  Pack& operator()(Index i, Index pack) const { return data[i * row_step + pack * pack_step]; }
  Block part(Index first_row, Index first_pack, Index height, Index width) const {
    return {&(*this)(first_row, first_pack), height, width, row_step, pack_step};
  }
  Block top(Index height) const { return part(0, 0, height, packs); }
  Block columns(Index first_pack, Index width) const { return part(0, first_pack, rows, width); }
  /// The transpose of the columns in one Pack, as a left factor.
  Factor<double> transposed_pack(Index pack) const {
    return {reinterpret_cast<const double*>(&(*this)(0, pack)), rows, 1, row_step * lanes};
  }

  Pack* data = nullptr;
  Index rows = 0;
  Index packs = 0;
  Index row_step = 0;
  Index pack_step = 0;
};

/// Each Pack-wide column panel is contiguous, which is the order in which the kernel reads.
inline Block panels(Arena& arena, Index rows, Index packs) {
  const Index step = rows | 1;
  return {arena.take<Pack>(step * packs), rows, packs, 1, step};
}

void copy_to_panels(const Block& from, const Block& to);

/// c = a b on the calling thread, for operands that are already in cache or in panels.
void multiply_block(const Block& c, const Factor<double>& a, const Block& b, Update update);

/// The same, where b holds the columns from `first_col` on of an upper triangular matrix.
void multiply_by_upper(const Block& c, const Factor<double>& a, const Block& b, Index first_col);

/// What orthonormal or zero columns leave of the columns of `values`.
inline Matrix<double> residuals(Arena& arena, const Matrix<double>& values,
                                const Matrix<double>& basis) {
  const auto out = copied(arena, values);
  multiply(out, basis, cross_product(arena, basis, values), {Update::subtract});
  return out;
}

/// out[i] = (row rows[i] of m) . vector, for a padded vector.
void row_dots(const Matrix<double>& m, std::span<const Index> rows, const double* vector,
              double* out);
/// sum += factors[i] (row rows[i] of m), for a padded sum.
void add_rows(const Matrix<double>& m, std::span<const Index> rows, const double* factors,
              double* sum);

/// Asks for cache lines at an even pace while a product runs, so that the next block of rows
/// arrives from memory during the arithmetic on this one.
class Prefetcher {
 public:
  /// Spreads `count` addresses over so many terms of products; `lines` has room for one at least.
  Prefetcher(const std::uintptr_t* lines, Index count, Index terms)
      : lines_(lines), step_((count << 16) / (terms + 1)) {}

  CANCOR_INLINE void step() {
    prefetch(lines_[position_ >> 16]);
    position_ += step_;
  }

  /// The terms that `multiply_panels` takes for each row, for so many panels of `b`.
  static Index terms_per_row(Index packs);

 private:
  const std::uintptr_t* lines_;
  Index step_;
  Index position_ = 0;
};

/// c = (one Pack of the columns of a)' b, for panels of doubles or of floats.
template <class Real>
void multiply_panels(const Block& c, const Block& a, Index pack, const Block& b, Update update,
                     Prefetcher& prefetcher);

/// a' b on the calling thread, for two sets of panels of which `a` has so many columns.
Matrix<double> cross_panels(Arena& arena, const Block& a, Index cols, const Block& b);

}  // namespace cancor
