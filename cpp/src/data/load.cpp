#include "data/load.hpp"

#include "cancor/error.hpp"
#include "data/view.hpp"
#include "runtime/message.hpp"

namespace cancor {
namespace {

template <class Function>
auto with_type(Type type, const Function& function) {
  switch (type) {  // clang-format off
    case Type::f32: return function(std::type_identity<float>{});
    case Type::f16: return function(std::type_identity<Eigen::half>{});
    case Type::extended: return function(std::type_identity<long double>{});
    case Type::i8: return function(std::type_identity<std::int8_t>{});
    case Type::i16: return function(std::type_identity<std::int16_t>{});
    case Type::i32: return function(std::type_identity<std::int32_t>{});
    case Type::i64: return function(std::type_identity<std::int64_t>{});
    case Type::u8: return function(std::type_identity<std::uint8_t>{});
    case Type::u16: return function(std::type_identity<std::uint16_t>{});
    case Type::u32: return function(std::type_identity<std::uint32_t>{});
    case Type::u64: return function(std::type_identity<std::uint64_t>{});
    default: return function(std::type_identity<double>{});
  }  // clang-format on
}

/// Converts `count` values that lie `step` bytes apart.
template <class Value>
void convert(const char* from, Index step, Index count, bool byte_swapped, double* out) {
  if (byte_swapped) {
    for (Index i = 0; i < count; ++i) {
      std::array<char, sizeof(Value)> bytes;
      constexpr Index size = sizeof(Value);
      CANCOR_UNROLL
      for (Index b = 0; b < size; ++b) bytes[b] = from[i * step + size - 1 - b];
      out[i] = read<Value>(bytes.data());
    }
  } else if (step == sizeof(Value)) {  // The same loop, in a form that the compiler vectorises.
    for (Index i = 0; i < count; ++i) out[i] = read<Value>(from + i * sizeof(Value));
  } else {
    for (Index i = 0; i < count; ++i) out[i] = read<Value>(from + i * step);
  }
}

using Converter = void (*)(const char*, Index, Index, bool, double*);

Converter converter(Type type) {
  return with_type(
      type, []<class Value>(std::type_identity<Value>) { return Converter{&convert<Value>}; });
}

struct Request {
  const Table& table;
  Selection rows;
  Index first_row;
  Index first_col;
  const Pack* scale;
  const Pack* shift;
  Block out;

  Index width(Index pack) const { return std::min(lanes, table.cols - first_col - pack * lanes); }
  const char* row(Index i) const { return address(table, rows.source(first_row + i), first_col); }
};

/// For contiguous rows.
template <class Real, int Rows>
CANCOR_INLINE void load_rows(const Request& request, const Block& out, Index first) {
  std::array<const char*, Rows> rows;
  CANCOR_UNROLL
  for (int r = 0; r < Rows; ++r) rows[r] = request.row(first + r);
  // The processor's own prefetcher follows this pattern poorly.
  const Index stride = request.table.row_stride;
  const Index distance = stride < 256 ? 32 : 8;
  const Index row = request.first_row + first;
  const Index* index = request.rows.index;
  const bool listed = index != nullptr && row + distance + Rows <= request.rows.count;
  std::array<std::uintptr_t, Rows> ahead;
  CANCOR_UNROLL
  for (int r = 0; r < Rows; ++r) {
    ahead[r] = stride * (listed ? index[row + r + distance] - index[row + r] : distance);
  }
  const auto load_pack = [&](Index j, Index width) {
    const Pack scale = request.scale[j];
    const Pack shift = request.shift[j];
    Pack* target = &out(first, j);
    CANCOR_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const char* source = rows[r] + j * lanes * sizeof(Real);
      if (j % (8 / lanes) == 0) prefetch(reinterpret_cast<std::uintptr_t>(source) + ahead[r]);
      const Pack values = Pack::load_first<Real>(source, width);
      target[r * out.row_step] = values * scale - shift;
    }
  };
  for (Index j = 0; j + 1 < out.packs; ++j) load_pack(j, lanes);
  load_pack(out.packs - 1, request.width(out.packs - 1));
}

/// For short rows in order: a Pack of columns at a time, while the next block is fetched.
template <class Real>
void load_short_rows(const Request& request) {
  const Block out = request.out;
  const Index stride = request.table.row_stride;
  const auto ahead = static_cast<std::uintptr_t>(std::max<Index>(out.rows, 32) * stride);
  const auto load_pack = [&](Index j, Index width) {
    const Pack scale = request.scale[j];
    const Pack shift = request.shift[j];
    const char* source = request.row(0) + j * lanes * sizeof(Real);
    Pack* target = &out(0, j);
    const auto load_one = [&] {
      *target = Pack::load_first<Real>(source, width) * scale - shift;
      source += stride;
      target += out.row_step;
    };
    // Each Pack's turn fetches its share of the lines.
    const Index share = ceil_div(4 * stride, out.packs);
    auto line =
        reinterpret_cast<std::uintptr_t>(request.row(0)) + ahead + j * share * (out.rows / 4);
    for (Index fours = out.rows / 4; fours > 0; --fours, line += share) {
      CANCOR_UNROLL
      for (std::size_t byte = 0; byte < 4 * lanes * sizeof(Real); byte += 64) prefetch(line + byte);
      CANCOR_UNROLL
      for (int r = 0; r < 4; ++r) load_one();
    }
    for (Index rest = out.rows % 4; rest > 0; --rest) load_one();
  };
  const Index last = request.width(out.packs - 1);
  for (Index j = 0; j < out.packs - (last < lanes ? 1 : 0); ++j) load_pack(j, lanes);
  if (last < lanes) load_pack(out.packs - 1, last);
}

template <class Real>
void load_by_rows(const Request& original) {
  const Index stride = original.table.row_stride;
  if (original.rows.index == nullptr && original.out.rows >= 16 && stride > 0 && stride <= 104 &&
      stride <= original.out.packs * lanes * Index{sizeof(Real)} &&
      original.out.rows * stride <= 24'000) {
    return load_short_rows<Real>(original);
  }
  const Table table = original.table;  // Copies, which the stores below cannot alias.
  const Request request{table,          original.rows,  original.first_row, original.first_col,
                        original.scale, original.shift, original.out};
  Index i = 0;
  for (; i + 8 <= request.out.rows; i += 8) load_rows<Real, 8>(request, request.out, i);
  for (; i < request.out.rows; ++i) load_rows<Real, 1>(request, request.out, i);
}

/// Stores Pack `pack` of every row, given `lanes` contiguous columns that lie `step` bytes apart.
template <class Real>
CANCOR_INLINE void transpose_columns(const Request& request, Index pack, Index first, Index count,
                                     const char* columns, Index step) {
  const Index width = request.width(pack);
  const Pack scale = request.scale[pack];
  const Pack shift = request.shift[pack];
  const Block out = request.out.part(first, pack, count, 1);
  const auto transposed = [&](Index i, Index height) {
    Square square;
    CANCOR_UNROLL
    for (Index c = 0; c < lanes; ++c) {
      square.set(c, c < width
                        ? Pack::load_first<Real>(columns + c * step + i * sizeof(Real), height)
                        : Pack(0.0));
    }
    square.transpose();
    CANCOR_UNROLL
    for (Index r = 0; r < lanes; ++r) {
      if (r < height) out(i + r, 0) = square[r] * scale - shift;
    }
  };
  Index i = 0;
  for (; i + lanes <= count; i += lanes) transposed(i, lanes);
  if (i < count) transposed(i, count - i);
}

/// For contiguous columns.
template <class Real>
void load_by_columns(const Request& request) {
  const Index step = request.table.col_stride;
  for (Index j = 0; j < request.out.packs; ++j) {
    transpose_columns<Real>(request, j, 0, request.out.rows, request.row(0) + j * lanes * step,
                            step);
  }
}

/// For everything else: converts runs along the nearer axis into a small buffer.
void load_converted(const Request& request) {
  constexpr Index run = 64;
  const Table& table = request.table;
  const Converter convert_run = converter(table.type);
  const Block& out = request.out;
  std::array<Pack, run> buffer;
  auto* values = reinterpret_cast<double*>(buffer.data());
  const bool down = request.rows.index == nullptr && out.rows >= lanes &&
                    (table.cols < 32 || std::abs(table.row_stride) < std::abs(table.col_stride));
  if (down) {
    for (Index i = 0; i < out.rows; i += run) {
      const Index count = std::min(run, out.rows - i);
      for (Index j = 0; j < out.packs; ++j) {
        for (Index c = 0; c < request.width(j); ++c) {
          convert_run(request.row(i) + (j * lanes + c) * table.col_stride, table.row_stride, count,
                      table.byte_swapped, values + c * run);
        }
        transpose_columns<double>(request, j, i, count, reinterpret_cast<const char*>(values),
                                  run * sizeof(double));
      }
    }
    return;
  }
  for (Index i = 0; i < out.rows; ++i) {
    for (Index first = 0; first < out.packs; first += run) {
      const Index packs = std::min(run, out.packs - first);
      buffer[packs - 1] = 0.0;
      convert_run(request.row(i) + first * lanes * table.col_stride, table.col_stride,
                  (packs - 1) * lanes + request.width(first + packs - 1), table.byte_swapped,
                  values);
      for (Index j = first; j < first + packs; ++j) {
        out(i, j) = buffer[j - first] * request.scale[j] - request.shift[j];
      }
    }
  }
}

/// Inner products of contiguous rows with each of the `directions`, a few rows at a time.
template <class Real, int Count>
void project_rows(const Request& request, const Matrix<double>& directions,
                  const Matrix<double>& out) {
  constexpr Index height = many_registers ? 4 : 2;
  // Memory is fastest as several long runs. Short ones are better read as one, and fetched ahead.
  const Index steps = ceil_div(out.rows, height);
  const bool apart = steps * request.table.row_stride >= 16'384;
  const auto ahead = static_cast<std::uintptr_t>(2 * height * request.table.row_stride);
  const Index last = directions.packs() - 1;
  const Index last_width = request.width(last);
  for (Index step = 0; step < steps; ++step) {
    const auto place = [&](int r) {
      return std::min(apart ? r * steps + step : step * height + r, out.rows - 1);
    };
    std::array<const char*, height> rows;
    std::array<std::array<Pack, Count>, height> sums;
    CANCOR_UNROLL
    for (int r = 0; r < height; ++r) {
      rows[r] = request.row(place(r));
      CANCOR_UNROLL
      for (int c = 0; c < Count; ++c) sums[r][c] = 0.0;
    }
    const auto add_pack = [&](Index j, Index width, bool fetch) {
      CANCOR_UNROLL
      for (int r = 0; r < height; ++r) {
        const char* source = rows[r] + j * lanes * sizeof(Real);
        if (fetch) prefetch(reinterpret_cast<std::uintptr_t>(source) + ahead);
        const Pack value =
            Pack::load_first<Real>(source, width) * request.scale[j] - request.shift[j];
        CANCOR_UNROLL
        for (int c = 0; c < Count; ++c) sums[r][c] += value * directions.pack_row(c)[j];
      }
    };
    for (Index j = 0; apart && j < last; ++j) add_pack(j, lanes, false);
    for (Index j = 0; !apart && j < last; ++j) add_pack(j, lanes, true);
    add_pack(last, last_width, !apart);
    CANCOR_UNROLL
    for (int r = 0; r < height; ++r) {
      CANCOR_UNROLL
      for (int c = 0; c < Count; ++c) out(place(r), c) = sum_of_lanes(sums[r][c]);
    }
  }
}

template <class Real>
void load_real(const Request& request) {
  const Table& table = request.table;
  if (table.col_stride == sizeof(Real) || table.cols == 1) return load_by_rows<Real>(request);
  if (table.row_stride == sizeof(Real) && request.rows.index == nullptr) {
    return load_by_columns<Real>(request);
  }
  load_converted(request);
}

}  // namespace

Matrix<double> take_rows(Arena& arena, const Matrix<double>& from, const Selection& rows) {
  const auto out = matrix(arena, rows.count, round_up(from.cols, lanes)).left(from.cols);
  const Index packs = from.packs();
  for (Index i = 0; i < rows.count; ++i) {
    const Pack* row = from.pack_row(rows.source(i));
    CANCOR_UNROLL
    for (Index j = 0; j < 4; ++j) {  // Short rows are the common case, and too short for memcpy.
      if (j < packs) out.pack_row(i)[j] = row[j];
    }
    if (packs > 4) std::copy(row + 4, row + packs, out.pack_row(i) + 4);
  }
  return out;
}

void load_block(const Table& table, const Selection& rows, Index first_row, Index first_pack,
                const Pack* scale, const Pack* shift, const Block& out) {
  if (table.type == Type::computed) {
    const Scratch scratch;
    const auto buffer = matrix(scratch, std::min<Index>(out.rows, 256),
                               std::min(out.packs * lanes, table.cols - first_pack * lanes));
    for (Index i = 0; i < out.rows; i += buffer.rows) {
      const auto values = buffer.top(std::min(buffer.rows, out.rows - i));
      read_part(table, rows, first_row + i, first_pack * lanes, values);
      load_real<double>({table_of(values),
                         {values.rows},
                         0,
                         0,
                         scale,
                         shift,
                         out.part(i, 0, values.rows, out.packs)});
    }
    return;
  }
  const Request request{table, rows, first_row, first_pack * lanes, scale, shift, out};
  if (table.type == Type::f64 && !table.byte_swapped) return load_real<double>(request);
  if (table.type == Type::f32 && !table.byte_swapped) return load_real<float>(request);
  if (table.type == Type::f16 && !table.byte_swapped) {
    return load_real<Eigen::half>(request);
  }
  load_converted(request);
}

void load_values(const Table& table, const Selection& rows, Index first_row, Index first_col,
                 const Block& out) {
  const Scratch scratch;
  const Pack* shifts = scratch->filled(out.packs, Pack(-0.0));  // Makes -0 the same as 0.
  load_block(table, rows, first_row, first_col / lanes, scratch->filled(out.packs, Pack(1.0)),
             shifts, out);
}

Matrix<double> values_of(Arena& arena, const Table& table, const Selection& rows) {
  const auto out = matrix(arena, rows.count, table.cols);
  load_values(table, rows, 0, 0, out);
  return out;
}

bool is_thin(const Table& table, Index width) {
  const bool doubles = table.type == Type::f64 && table.col_stride == sizeof(double);
  const bool floats = table.type == Type::f32 && table.col_stride == sizeof(float);
  return (doubles || floats) && !table.byte_swapped && width >= 1 && width <= 4 &&
         table.cols >= 6 * width + 2;
}

void project_thin(const Table& table, const Selection& rows, Index first_row, const Pack* scale,
                  const Pack* shift, const Matrix<double>& directions, const Matrix<double>& out) {
  constexpr std::array kernels{&project_rows<double, 1>, &project_rows<double, 2>,
                               &project_rows<double, 3>, &project_rows<double, 4>,
                               &project_rows<float, 1>,  &project_rows<float, 2>,
                               &project_rows<float, 3>,  &project_rows<float, 4>};
  kernels[(table.type == Type::f64 ? 0 : 4) + directions.rows - 1](
      {table, rows, first_row, 0, scale, shift, {}}, directions, out);
}

Index list_lines(const Table& table, const Selection& rows, Index first_row, Index count,
                 Index offset, std::uintptr_t* lines, Index room) {
  constexpr Index line = 64;
  Index listed = 0;
  const auto add_run = [&](const char* start, Index bytes) {
    const auto first =
        reinterpret_cast<std::uintptr_t>(start) + static_cast<std::uintptr_t>(offset);
    const Index size =
        std::min(ceil_div(static_cast<Index>(first % line) + bytes, line), room - listed);
    for (Index i = 0; i < size; ++i) lines[listed + i] = first + i * line;
    listed += size;
  };
  const auto near = [](Index stride) { return stride > 0 && stride <= line; };
  const Index row_bytes = table.cols * table.col_stride;
  const bool in_order = rows.index == nullptr;
  if (in_order && row_bytes > 0 && table.row_stride >= row_bytes &&
      table.row_stride <= row_bytes + line) {
    add_run(address(table, first_row, 0), count * table.row_stride);
  } else if (in_order && near(table.row_stride)) {
    for (Index j = 0; j < table.cols; ++j) {
      add_run(address(table, first_row, j), count * table.row_stride);
    }
  } else if (near(table.col_stride)) {
    for (Index i = 0; i < count; ++i) {
      add_run(address(table, rows.source(first_row + i), 0), row_bytes);
    }
  }
  return listed;
}

void scan_bits(const Block& block, const Matrix<double>& seen) {
  for (Index j = 0; j < block.packs; ++j) {
    Pack bits = seen.pack_row(0)[j];
    Pack step = seen.pack_row(1)[j];
    Pack largest = seen.pack_row(2)[j];
    for (Index i = 0; i < block.rows; ++i) {
      const Pack size = abs(block(i, j));
      // A number and its predecessor differ from its lowest set bit down.
      const Pack lowest = size - common_bits(size, size * (1 - epsilon / 2));
      const Mask power_of_two = common_bits(size, infinity) == size;
      step = min(step, select(size > 0.0, select(power_of_two, size, lowest), infinity));
      bits = merge_bits(bits, size);
      largest = max(largest, size);
    }
    seen.pack_row(0)[j] = bits;
    seen.pack_row(1)[j] = step;
    seen.pack_row(2)[j] = largest;
  }
}

void read_part(const Table& table, const Selection& rows, Index first_row, Index first_col,
               const Matrix<double>& out) {
  if (table.type == Type::computed)
    return static_cast<const View*>(table.data)->read(rows, first_row, first_col, out);
  const Converter convert_run = converter(table.type);
  for (Index i = 0; i < out.rows; ++i) {
    convert_run(address(table, rows.source(first_row + i), first_col), table.col_stride, out.cols,
                table.byte_swapped, out.row(i));
  }
}

void load_column(const Table& table, const Selection& rows, Index column, double* out) {
  if (table.type == Type::computed)
    return read_part(table, rows, 0, column, {out, rows.count, 1, 1});
  const Converter convert_run = converter(table.type);
  if (rows.index == nullptr) {
    return convert_run(address(table, 0, column), table.row_stride, rows.count, table.byte_swapped,
                       out);
  }
  const bool plain = table.type == Type::f64 && !table.byte_swapped;
  for (Index i = 0; i < rows.count; ++i) {
    const char* from = address(table, rows.index[i], column);
    if (plain) {
      out[i] = read<double>(from);
    } else {
      convert_run(from, 0, 1, table.byte_swapped, out + i);
    }
  }
}

double value_at(const Table& table, Index row, Index column) {
  double value = 0;
  load_column(table, {1, &row}, column, &value);
  return value;
}

double epsilon_of(const Table& table, Index column) {
  if (table.type == Type::computed) return static_cast<const View*>(table.data)->rounding(column);
  if (table.epsilon != nullptr) return std::max(table.epsilon[column], epsilon);
  if (table.type == Type::f16) return half_epsilon;
  if (table.type == Type::f32) return single_epsilon;
  return table.type == Type::f64 || table.type == Type::extended ? epsilon : epsilon / 2;
}

bool check_row(const Table& table, const char* name, Index row, bool nan_is_error) {
  bool finite = true;
  for (Index column = 0; column < table.cols; ++column) {
    const double value = value_at(table, row, column);
    if (std::isfinite(value)) continue;
    finite = false;
    const bool missing = std::isnan(value);
    if (missing && !nan_is_error) continue;
    const char* skip = R"(pass missing="drop" (to transform or predict, missing="nan"))";
    const std::string remedy = missing
                                   ? message("fill it in, or ", skip)
                                   : message("correct it, or make it NaN",
                                             nan_is_error ? " and " : "", nan_is_error ? skip : "");
    Error error(message(name, missing ? " has a missing value (NaN)" : " has an infinite value",
                        " at row ", row, ", column ", column, "; ", remedy));
    error.argument = name;
    error.row = row;
    error.column = column;
    throw Error(error);
  }
  return finite;
}

}  // namespace cancor
