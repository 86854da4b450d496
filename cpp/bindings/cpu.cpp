// Built for the baseline: says which of the other modules this processor and system can run.
#include <pybind11/pybind11.h>

#include <array>
#include <cstdint>

#if defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace {

#if defined(__x86_64__) || defined(_M_X64)

struct Registers {
  std::uint32_t eax, ebx, ecx, edx;
};

Registers cpuid(std::uint32_t leaf) {
  Registers out{};
#ifdef _M_X64
  __cpuidex(reinterpret_cast<int*>(&out), static_cast<int>(leaf), 0);
#else
  __cpuid_count(leaf, 0, out.eax, out.ebx, out.ecx, out.edx);
#endif
  return out;
}

/// The register files that the operating system saves when it switches tasks.
std::uint32_t saved_state() {
#ifdef _MSC_VER
  return static_cast<std::uint32_t>(_xgetbv(0));
#else
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

template <int... Bits>
bool has(std::uint32_t flags) {
  return (((flags >> Bits) & 1U) && ...);
}

/// 0 for the baseline, 1 for x86-64-v3, 2 for x86-64-v4.
int level() {
  // SSE3, SSSE3, FMA, CX16, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX, F16C.
  if (cpuid(0).eax < 7 || !has<0, 9, 12, 13, 19, 20, 22, 23, 26, 27, 28, 29>(cpuid(1).ecx)) {
    return 0;
  }
  // BMI1, AVX2, BMI2; LAHF, LZCNT; the XMM and YMM registers.
  if (!has<3, 5, 8>(cpuid(7).ebx) || !has<0, 5>(cpuid(0x80000001).ecx) ||
      !has<1, 2>(saved_state())) {
    return 0;
  }
  // AVX-512 F, DQ, CD, BW, VL; the mask and ZMM registers.
  return has<16, 17, 28, 30, 31>(cpuid(7).ebx) && has<5, 6, 7>(saved_state()) ? 2 : 1;
}

#else

int level() { return 0; }

#endif

}  // namespace

PYBIND11_MODULE(_cpu, module, pybind11::mod_gil_not_used()) {
  module.attr("level") = std::min(level(), CANCOR_HIGHEST_LEVEL);
}
