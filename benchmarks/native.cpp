// Prints one core's peak arithmetic, and the latency of the C++ interface. report.py runs it.
#include <algorithm>
#include <array>
#include <cancor/cancor.hpp>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

namespace {

template <class Function>
std::vector<double> sorted_seconds(int count, const Function& function) {
  std::vector<double> times;
  for (int i = 0; i < count; ++i) {
    const auto start = std::chrono::steady_clock::now();
    function();
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

/// Twelve independent chains of multiply-adds, on the widest registers.
double peak_operations() {
#if defined(__AVX512F__)
  constexpr int width = 8;
#elif defined(__AVX__)
  constexpr int width = 4;
#else
  constexpr int width = 2;
#endif
  using Vector = double __attribute__((vector_size(8 * width)));
  constexpr int chains = 12;
  constexpr int steps = 2'000'000;
  volatile double opaque = 0.5;
  const auto times = sorted_seconds(30, [&] {
    const Vector factor = Vector{} + opaque;
    std::array<Vector, chains> sums{};
    for (Vector& sum : sums) sum += opaque;
    for (int step = 0; step < steps; ++step) {
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
    for (const Vector& sum : sums) {
      for (int lane = 0; lane < width; ++lane) opaque = sum[lane] / 2;
    }
  });
  return 2.0 * width * chains * steps / times[0];
}

}  // namespace

int main() try {
  std::printf("%g\n", peak_operations());
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> normal;
  constexpr int calls = 20'000;
  const auto report = [](const std::vector<double>& times) {
    std::printf("%g %g\n", times[calls / 2], times[calls * 99 / 100]);
  };
  for (const auto [n, p, q] :
       {std::array<cancor::Index, 3>{100, 4, 4}, {250, 8, 10}, {500, 32, 32}}) {
    std::vector<double> values(n * (p + q));
    for (double& value : values) value = normal(generator);
    const cancor::Data data{cancor::row_major(values.data(), n, p),
                            cancor::row_major(&values[n * p], n, q)};
    const cancor::Tables row = cancor::row_major(values.data(), 1, p);
    cancor::Model model;
    cancor::Array scores;
    report(sorted_seconds(calls, [&] { cancor::fit(data, {}, model); }));
    report(
        sorted_seconds(calls, [&] { cancor::transform(model.records(), 0, row, {}, {}, scores); }));
  }
  return 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
