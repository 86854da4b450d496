// Stack-like working memory, kept between calls so that small fits never reach the heap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "cancor/table.hpp"

namespace cancor {

class Arena {
 public:
  static constexpr std::size_t alignment = 64;

  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Uninitialised room for `count` values.
  template <class T>
  T* take(Index count) {
    static_assert(std::is_trivially_destructible_v<T>);
    if (count > std::numeric_limits<Index>::max() / 2 / static_cast<Index>(sizeof(T))) {
      throw std::bad_alloc();
    }
    const std::size_t bytes = (count * sizeof(T) + alignment - 1) / alignment * alignment;
    if (bytes > top_.room || top_.next == nullptr) open_block(bytes);
    std::byte* start = top_.next;
    top_.next += bytes;
    top_.room -= bytes;
    return reinterpret_cast<T*>(start);
  }

  template <class T>
  T* filled(Index count, const T& value) {
    T* start = take<T>(count);
    std::uninitialized_fill_n(start, count, value);
    return start;
  }

  /// What `make` returns, built in place.
  template <class Maker>
  auto* made(const Maker& make) {
    using T = decltype(make());
    return new (take<T>(1)) T(make());
  }

 private:
  friend class Scratch;

  struct Release {
    std::align_val_t boundary;
    void operator()(std::byte* memory) const { ::operator delete(memory, boundary); }
  };
  struct Block {
    std::unique_ptr<std::byte, Release> memory;
    std::size_t size;
  };
  struct Position {
    std::size_t blocks_used = 0;
    std::byte* next = nullptr;
    std::size_t room = 0;
  };

  void open_block(std::size_t bytes);
  void trim();

  std::vector<Block> blocks_;
  Position top_;
  std::size_t reserved_ = 0;
};

/// A scope in the calling thread's arena: what is taken while it lives is released with it.
/// A function that returns memory takes it from its caller's arena before opening a scope.
class Scratch {
 public:
  Scratch();
  explicit Scratch(Arena& arena) : arena_(arena), start_(arena.top_) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    arena_.top_ = start_;
    if (start_.blocks_used == 0) arena_.trim();
  }

  operator Arena&() const { return arena_; }
  Arena* operator->() const { return &arena_; }

 private:
  Arena& arena_;
  Arena::Position start_;
};

}  // namespace cancor
