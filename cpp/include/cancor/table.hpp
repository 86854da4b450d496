// Read-only strided views of the caller's data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

namespace cancor {

using Index = std::ptrdiff_t;

/// `computed` is the library's own.
enum class Type : std::uint8_t {
  f64,
  f32,
  f16,
  extended,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  computed
};

/// A matrix whose rows are observations. Strides are in bytes; any sign and alignment will do.
struct Table {
  const void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;
  Type type = Type::f64;
  bool byte_swapped = false;
  /// Machine epsilon of each column, for columns that were widened from a narrower type.
  const double* epsilon = nullptr;
};

/// Tables of one shape, laid out along batch axes that broadcast as in NumPy.
struct Tables : Table {
  std::span<const Index> batch_shape;
  std::span<const Index> batch_strides;
};

/// A dense matrix of float or double, stored row after row.
template <class Real>
Tables row_major(const Real* data, Index rows, Index cols) {
  static_assert(std::is_same_v<Real, double> || std::is_same_v<Real, float>);
  constexpr Index size = sizeof(Real);
  const Type type = std::is_same_v<Real, double> ? Type::f64 : Type::f32;
  return {{data, rows, cols, cols * size, size, type}, {}, {}};
}

/// The inputs of an analysis. `weights` (n x 1) and `confounds` are absent when they have no
/// columns.
struct Data {
  Tables x;
  Tables y;
  Tables weights{};
  Tables confounds{};
  std::vector<Table> further{};  ///< Sets of columns after X and Y; see `Options::sets`.
};

/// A label in [0, count) for each row; absent when `count` is 0.
struct Labels {
  std::span<const Index> codes;
  Index count = 0;
};

}  // namespace cancor
