#include "data/rounding.hpp"

#include "linalg/partial_sums.hpp"

namespace cancor {
namespace {

/// Values with more binary places than this are not short fractions.
constexpr double short_places = 8;
/// Below this size the fixed step of float16's subnormal numbers counts.
constexpr double tiny_half = 0x1p-12;

double bits_of(double type_epsilon) { return min(1.0 - std::ilogb(type_epsilon), 53); }

/// Whether more rows could change the column's rounding.
bool is_open(const Matrix<double>& digits, Index j, double type_epsilon) {
  if (digits(Digits::places, j) <= short_places) return true;
  if (type_epsilon == half_epsilon) return digits(Digits::largest, j) < tiny_half;
  return digits(Digits::bits, j) <= (type_epsilon == single_epsilon ? 11 : 24);
}

double power_of_ten(double exponent) {
  static constexpr std::array<double, 17> exact{1,   1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7, 1e8,
                                                1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16};
  return exponent >= 0 && exponent <= 16 ? exact[static_cast<std::size_t>(exponent)]
                                         : std::pow(10.0, exponent);
}

void raise(const Matrix<double>& digits, Digits::Row row, Index j, double value) {
  digits(row, j) = max(digits(row, j), value);
}

constexpr Index scanned_cols = 64;

/// Raises the binary digits of a band of columns by a range of rows.
void scan(const Table& table, const Selection& rows, Index begin, Index end, Index start,
          const Matrix<double>& digits) {
  const Scratch scratch;
  const Index cols = std::min(scanned_cols, table.cols - start);
  const Index blocks = ceil_div(end - begin, block_rows);
  const Index parts = std::min<Index>(blocks, 8);
  const auto all = zeros(scratch, 3 * parts, cols);
  parallel_for(parts, work_of(80, end - begin, cols + lanes), [&](Index part) {
    const Scratch local;
    const auto seen = all.middle_rows(3 * part, 3);
    std::fill_n(seen.row(1), round_up(cols, lanes), infinity);
    const Block buffer = panels(local, block_rows, seen.packs());
    for (Index i = blocks * part / parts; i < blocks * (part + 1) / parts; ++i) {
      const Index first = begin + i * block_rows;
      const Block block = buffer.top(std::min(block_rows, end - first));
      load_values(table, rows, first, start, block);
      scan_bits(block, seen);
      if (i % 256 == 255) checkpoint();
    }
  });
  for (Index part = 0; part < parts; ++part) {
    const auto seen = all.middle_rows(3 * part, 3);
    for (Index j = 0; j < cols; ++j) {
      if (!(seen(2, j) > 0 && seen(2, j) < infinity && seen(1, j) > 0)) continue;
      const auto significand = std::bit_cast<std::uint64_t>(seen(0, j)) | std::uint64_t{1} << 52;
      raise(digits, Digits::bits, start + j, 53 - std::countr_zero(significand));
      raise(digits, Digits::places, start + j, -std::ilogb(seen(1, j)));
      raise(digits, Digits::largest, start + j, seen(2, j));
    }
  }
}

}  // namespace

Matrix<double> no_digits(Arena& arena, Index cols) {
  const auto digits = zeros(arena, Digits::count, cols);
  std::fill_n(digits.row(Digits::places), cols, -Digits::many);
  return digits;
}

void read_binary_digits(const Table& table, const Selection& rows, const Matrix<double>& digits) {
  const auto open = [&](Index band) {
    for (Index j = band * scanned_cols; j < std::min(table.cols, (band + 1) * scanned_cols); ++j) {
      if (is_open(digits, j, epsilon_of(table, j))) return true;
    }
    return false;
  };
  const Index bands = ceil_div(table.cols, scanned_cols);
  parallel_over_problems(
      bands, work_of(30, std::min<Index>(rows.count, 200), table.cols), [&](Index band) {
        // The first few rows settle most columns.
        for (Index first = 0, end = 0; first < rows.count && open(band); first = end) {
          end = std::min(rows.count, first == 0 ? 8 : 64 * first);
          scan(table, rows, first, end, band * scanned_cols, digits);
        }
      });
}

void read_decimal_digits(const Table& table, const Selection& rows, const Matrix<double>& digits) {
  const Index count = std::min<Index>(rows.count, 64);
  for (Index j = 0; j < table.cols; ++j) {
    if (digits(Digits::largest, j) > 0 && digits(Digits::places, j) <= 2) continue;  // Exact.
    for (Index i = 0; i < count && digits(Digits::figures, j) < Digits::many; ++i) {
      const double value =
          abs(value_at(table, rows.source(scattered_row(i, count, rows.count)), j));
      if (value == 0) continue;
      // A decimal that was stored as float32 is known to six figures.
      const bool single = value < 1e38 && static_cast<float>(value) == value;
      double figures = single ? 6 : 12;
      double decimals = figures - 1 - std::floor(0.30103 * (std::ilogb(value) + 1));
      double scaled = value * power_of_ten(decimals);
      if (scaled < power_of_ten(figures - 1)) scaled = value * power_of_ten(++decimals);
      const double whole = std::round(scaled);
      if (!(abs(scaled - whole) <= scaled * (single ? single_epsilon / 2 : 4 * epsilon))) {
        figures = decimals = Digits::many;
      } else {
        for (auto rest = static_cast<Index>(whole); rest % 10 == 0; --figures, --decimals)
          rest /= 10;
      }
      raise(digits, Digits::figures, j, figures);
      raise(digits, Digits::decimals, j, decimals);
    }
  }
}

double rounding_of(const Matrix<double>& digits, Index column, double type_epsilon) {
  const double bits = digits(Digits::bits, column);
  const double places = digits(Digits::places, column);
  const double largest = digits(Digits::largest, column);
  if (largest == 0) return type_epsilon;
  // The bits that fixed-point numbers would need. Floating ones use fewer than that.
  const double width = std::ceil(std::log2(largest)) + places;
  const double room = bits_of(type_epsilon);
  if (type_epsilon < epsilon) return largest <= 0x1p53 ? 0 : type_epsilon;  // An integer type.
  if (type_epsilon == half_epsilon && largest < tiny_half) return min(0x1p-22 / largest, 0.25);
  if (bits >= 10 && bits <= 11 && width > 12 && places > 2) return max(type_epsilon, half_epsilon);
  if (bits >= 23 && bits <= 24 && width > 25) return max(type_epsilon, single_epsilon);
  const bool whole_or_quarters = places <= 2 && width - min(places, 0) <= room;
  const bool short_fractions = places > 2 && places <= short_places && bits < room && bits != 24;
  if (whole_or_quarters || short_fractions) return 0;
  return bits >= 12 && bits <= 24 ? max(type_epsilon, single_epsilon) : type_epsilon;
}

// Numbers are written with a fixed count either of decimals or of figures. Whichever it was gives
// the larger step.
double decimal_step(const Matrix<double>& digits, Index column, double size) {
  const double figures = digits(Digits::figures, column);
  const double decimals = digits(Digits::decimals, column);
  if (decimals == 0 || figures == Digits::many || digits(Digits::places, column) <= 2) return 0;
  return std::pow(10.0, max(-decimals, std::floor(std::log10(size)) + 1 - figures));
}

}  // namespace cancor
