// Once warm, a small fit and the scoring of a row must not touch the heap.
#include <cancor/cancor.hpp>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <vector>

namespace {
int allocations = 0;
}

// The library's own requests arrive here too, through the dynamic linker.
CANCOR_API void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
CANCOR_API void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  return std::aligned_alloc(static_cast<std::size_t>(alignment), size);
}
CANCOR_API void operator delete(void* memory) noexcept { std::free(memory); }
CANCOR_API void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
CANCOR_API void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

int main() try {
  constexpr cancor::Index n = 250;
  std::vector<double> values(n * 18);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i * i));
  const cancor::Data data{cancor::row_major(values.data(), n, 8),
                          cancor::row_major(&values[n * 8], n, 10)};
  cancor::Model model;
  cancor::Array scores;
  const auto count_allocations = [&] {
    allocations = 0;
    cancor::fit(data, {}, model);
    cancor::fit(data, {.x = {.value = 0.1}}, model);
    cancor::transform(model.records(), 0, cancor::row_major(values.data(), 1, 8), {}, {}, scores);
    return allocations;
  };
  const int cold = count_allocations();
  const int warm = count_allocations();
  std::printf("allocations: %d when cold, %d when warm\n", cold, warm);
  return cold > 0 && warm == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
