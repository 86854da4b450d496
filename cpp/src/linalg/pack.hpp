// One SIMD register of doubles, over Eigen's packet layer.
//
// Numerical code is written once for a number type T. With T = double it solves one problem;
// with T = Pack it solves one problem in each lane. Both types share the functions below.
#pragma once

#include <Eigen/Core>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cancor/table.hpp"

#define CANCOR_INLINE EIGEN_ALWAYS_INLINE
#if defined(__GNUC__)
#define CANCOR_UNROLL _Pragma("GCC unroll 16")
#else
#define CANCOR_UNROLL
#endif

namespace cancor {

namespace packet = Eigen::internal;
using Packet = packet::packet_traits<double>::type;

inline constexpr Index lanes = packet::packet_traits<double>::size;
inline constexpr bool many_registers = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32;
inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Pack {
  Packet value;

  Pack() = default;
  CANCOR_INLINE Pack(double number) : value(packet::pset1<Packet>(number)) {}
  CANCOR_INLINE explicit Pack(Packet numbers) : value(numbers) {}

  CANCOR_INLINE static Pack load(const double* from) { return Pack(packet::ploadu<Packet>(from)); }
  CANCOR_INLINE void store(double* to) const { packet::pstoreu(to, value); }
  /// 0, 1, 2, ...
  CANCOR_INLINE static Pack positions() { return Pack(packet::plset<Packet>(0)); }

  /// Reads `count` <= lanes floating-point values from any address, and no more; the rest is 0.
  template <std::same_as<Eigen::half> Real>
  CANCOR_INLINE static Pack load_first(const void* from, Index count) {
#if defined(EIGEN_VECTORIZE_AVX512)
    const auto mask = static_cast<__mmask8>((1U << count) - 1);
    return Pack(_mm512_maskz_cvtps_pd(mask, _mm256_cvtph_ps(_mm_maskz_loadu_epi16(mask, from))));
#else
    const auto half = [&](Index i) {
      std::uint16_t bits = 0;
      if (i < count) std::memcpy(&bits, static_cast<const char*>(from) + 2 * i, 2);
      return bits;
    };
#if defined(EIGEN_VECTORIZE_AVX2)
    const __m128i halves =
        count == lanes ? _mm_loadl_epi64(static_cast<const __m128i*>(from))
                       : _mm_cvtsi64_si128(half(0) | Index{half(1)} << 16 | Index{half(2)} << 32);
    return Pack(_mm256_cvtps_pd(_mm_cvtph_ps(halves)));
#else
    std::array<double, lanes> numbers;
    for (Index i = 0; i < lanes; ++i)
      numbers[i] = static_cast<double>(Eigen::numext::bit_cast<Real>(half(i)));
    return load(numbers.data());
#endif
#endif
  }
  template <std::floating_point Real>
  CANCOR_INLINE static Pack load_first(const void* from, Index count) {
    constexpr bool wide = std::is_same_v<Real, double>;
#if defined(EIGEN_VECTORIZE_AVX512)
    const auto mask = static_cast<__mmask8>((1U << count) - 1);
    if constexpr (wide) return Pack(_mm512_maskz_loadu_pd(mask, from));
    return Pack(_mm512_maskz_cvtps_pd(mask, _mm256_maskz_loadu_ps(mask, from)));
#elif defined(EIGEN_VECTORIZE_AVX2)
    const auto* doubles = static_cast<const double*>(from);
    const auto* floats = static_cast<const float*>(from);
    if (count == lanes) return wide ? load(doubles) : Pack(_mm256_cvtps_pd(_mm_loadu_ps(floats)));
    const __m128i mask =
        _mm_cmpgt_epi32(_mm_set1_epi32(static_cast<int>(count)), _mm_setr_epi32(0, 1, 2, 3));
    if constexpr (wide) return Pack(_mm256_maskload_pd(doubles, _mm256_cvtepi32_epi64(mask)));
    return Pack(_mm256_cvtps_pd(_mm_maskload_ps(floats, mask)));
#else
    if (wide && count == lanes) return load(static_cast<const double*>(from));
    std::array<double, lanes> numbers{};
    CANCOR_UNROLL
    for (Index i = 0; i < lanes; ++i) {
      Real number = 0;
      if (i < count) {
        std::memcpy(&number, static_cast<const char*>(from) + i * sizeof(Real), sizeof(Real));
      }
      numbers[i] = number;
    }
    return load(numbers.data());
#endif
  }

  CANCOR_INLINE void store_first(double* to, Index count) const {
#if defined(EIGEN_VECTORIZE_AVX512)
    _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1U << count) - 1), value);
#else
    if (count == lanes) return store(to);
    std::array<double, lanes> numbers;
    store(numbers.data());
    CANCOR_UNROLL
    for (Index i = 0; i < lanes - 1; ++i) {
      if (i < count) to[i] = numbers[i];
    }
#endif
  }
};

/// The lanes in which a comparison holds.
struct Mask {
  Packet bits;

  CANCOR_INLINE Mask(bool all = false)
      : bits(all ? packet::ptrue(Pack(0.0).value) : Pack(0.0).value) {}
  CANCOR_INLINE explicit Mask(Packet lane_bits) : bits(lane_bits) {}
};

// clang-format off
CANCOR_INLINE Pack operator+(Pack a, Pack b) { return Pack(packet::padd(a.value, b.value)); }
CANCOR_INLINE Pack operator-(Pack a, Pack b) { return Pack(packet::psub(a.value, b.value)); }
CANCOR_INLINE Pack operator*(Pack a, Pack b) { return Pack(packet::pmul(a.value, b.value)); }
CANCOR_INLINE Pack operator/(Pack a, Pack b) { return Pack(packet::pdiv(a.value, b.value)); }
CANCOR_INLINE Pack operator-(Pack a) { return Pack(packet::pnegate(a.value)); }
CANCOR_INLINE Pack& operator+=(Pack& a, Pack b) { return a = a + b; }
CANCOR_INLINE Pack& operator-=(Pack& a, Pack b) { return a = a - b; }
CANCOR_INLINE Pack& operator*=(Pack& a, Pack b) { return a = a * b; }
CANCOR_INLINE Mask operator<(Pack a, Pack b) { return Mask(packet::pcmp_lt(a.value, b.value)); }
CANCOR_INLINE Mask operator<=(Pack a, Pack b) { return Mask(packet::pcmp_le(a.value, b.value)); }
CANCOR_INLINE Mask operator==(Pack a, Pack b) { return Mask(packet::pcmp_eq(a.value, b.value)); }
CANCOR_INLINE Mask operator>(Pack a, Pack b) { return b < a; }
CANCOR_INLINE Mask operator>=(Pack a, Pack b) { return b <= a; }
CANCOR_INLINE Mask operator&&(Mask a, Mask b) { return Mask(packet::pand(a.bits, b.bits)); }
CANCOR_INLINE Mask operator||(Mask a, Mask b) { return Mask(packet::por(a.bits, b.bits)); }
CANCOR_INLINE Mask operator!(Mask a) { return Mask(packet::pxor(a.bits, Mask(true).bits)); }

CANCOR_INLINE Pack sqrt(Pack a) { return Pack(packet::psqrt(a.value)); }
CANCOR_INLINE Pack log(Pack a) { return Pack(packet::plog(a.value)); }
CANCOR_INLINE Pack abs(Pack a) { return Pack(packet::pabs(a.value)); }
CANCOR_INLINE Pack min(Pack a, Pack b) { return Pack(packet::pmin(a.value, b.value)); }
CANCOR_INLINE Pack max(Pack a, Pack b) { return Pack(packet::pmax(a.value, b.value)); }
CANCOR_INLINE Pack select(Mask m, Pack a, Pack b) { return Pack(packet::pselect(m.bits, a.value, b.value)); }
CANCOR_INLINE Pack masked(Mask m, Pack a) { return Pack(packet::pand(m.bits, a.value)); }
/// Nonzero wherever either argument is, however small.
CANCOR_INLINE Pack merge_bits(Pack a, Pack b) { return Pack(packet::por(a.value, b.value)); }
CANCOR_INLINE Pack common_bits(Pack a, Pack b) { return Pack(packet::pand(a.value, b.value)); }
CANCOR_INLINE double sum_of_lanes(Pack a) { return packet::predux(a.value); }

CANCOR_INLINE double sqrt(double a) { return std::sqrt(a); }
CANCOR_INLINE double log(double a) { return std::log(a); }
CANCOR_INLINE double abs(double a) { return std::abs(a); }
CANCOR_INLINE double min(double a, double b) { return b < a ? b : a; }
CANCOR_INLINE double max(double a, double b) { return a < b ? b : a; }
CANCOR_INLINE double select(bool m, double a, double b) { return m ? a : b; }
CANCOR_INLINE bool any(bool m) { return m; }
CANCOR_INLINE double lane(double a, Index /*unused*/) { return a; }
CANCOR_INLINE bool lane(bool m, Index /*unused*/) { return m; }
// clang-format on

CANCOR_INLINE bool any(Mask m) {
#if defined(EIGEN_VECTORIZE_AVX512DQ)
  return _mm512_movepi64_mask(_mm512_castpd_si512(m.bits)) != 0;
#else
  return packet::predux_any(m.bits);
#endif
}

CANCOR_INLINE double lane(Pack a, Index which) {
  std::array<double, lanes> numbers;
  a.store(numbers.data());
  return numbers[which];
}

CANCOR_INLINE bool lane(Mask m, Index which) {
  return std::bit_cast<std::uint64_t>(lane(Pack(m.bits), which)) != 0;
}

/// The address need not be valid.
CANCOR_INLINE void prefetch(std::uintptr_t address) {
  const auto* line = reinterpret_cast<const double*>(address);  // NOLINT(performance-no-int-to-ptr)
#ifdef __GNUC__
  __builtin_prefetch(line);  // GCC deletes calls of Eigen's wrapper, as having no effect.
#else
  packet::prefetch(line);
#endif
}

/// A lanes x lanes square held in registers.
struct Square {
  packet::PacketBlock<Packet, lanes> rows;

  CANCOR_INLINE void set(Index row, Pack numbers) { rows.packet[row] = numbers.value; }
  CANCOR_INLINE Pack operator[](Index row) const { return Pack(rows.packet[row]); }
  CANCOR_INLINE void transpose() { packet::ptranspose(rows); }
};

/// A register of floats, which holds the columns of two Packs. Only products are formed in it.
struct FloatPack {
  using Floats = packet::packet_traits<float>::type;
  Floats value;

  FloatPack() = default;
  CANCOR_INLINE FloatPack(float number) : value(packet::pset1<Floats>(number)) {}
  CANCOR_INLINE FloatPack(Pack low, Pack high)
      : value(packet::pcast<Packet, Floats>(low.value, high.value)) {}

  CANCOR_INLINE FloatPack& operator+=(FloatPack other) {
    value = packet::padd(value, other.value);
    return *this;
  }
  CANCOR_INLINE FloatPack operator*(FloatPack other) const {
    other.value = packet::pmul(value, other.value);
    return other;
  }
};
static_assert(sizeof(FloatPack) == sizeof(Pack));

CANCOR_INLINE Pack pack_in(Pack doubles, int /*unused*/) { return doubles; }
CANCOR_INLINE Pack pack_in(FloatPack floats, int half) {
  return Pack::load_first<float>(reinterpret_cast<const float*>(&floats) + half * lanes, lanes);
}

/// The register in which products of a T are summed, and the Packs that its columns fill.
template <class T>
using RegisterOf = std::conditional_t<std::is_same_v<T, float>, FloatPack, Pack>;
template <class T>
inline constexpr int packs_per_register = std::is_same_v<T, float> ? 2 : 1;

/// The number type of the lane route: one value for each of several problems.
using Lanes = Pack;

template <class T>
inline constexpr bool in_lanes = std::is_same_v<T, Pack>;
template <class T>
using MaskOf = std::conditional_t<in_lanes<T>, Mask, bool>;
/// How many problems a T holds.
template <class T>
inline constexpr Index problems_in = in_lanes<T> ? lanes : 1;
/// How many columns of a matrix of T fill a Pack.
template <class T>
inline constexpr Index per_pack = in_lanes<T> ? 1 : lanes;

/// The number that has value(l) for its problem l.
template <class T, class Function>
T from_lanes(const Function& value) {
  if constexpr (in_lanes<T>) {
    std::array<double, lanes> numbers;
    for (Index l = 0; l < lanes; ++l) numbers[l] = value(l);
    return Pack::load(numbers.data());
  } else {
    return value(0);
  }
}

/// 1 where the mask holds, else 0.
template <class M>
CANCOR_INLINE auto indicator(M mask) {
  return select(mask, 1.0, 0.0);
}

/// 1/sqrt(a) where a > floor, else 0.
template <class T>
CANCOR_INLINE T inverse_root(T a, std::type_identity_t<T> floor = 0.0) {
  return select(a > floor, 1.0 / sqrt(a), 0.0);
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

/// A product of sizes, as a count of operations that cannot overflow.
template <class... Sizes>
constexpr double work_of(Sizes... sizes) {
  return (static_cast<double>(sizes) * ...);
}

}  // namespace cancor
