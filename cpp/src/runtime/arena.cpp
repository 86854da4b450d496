#include "runtime/arena.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif
#if defined(__MINGW32__) && defined(__GLIBCXX__)
#include <cxxabi.h>
#endif

namespace cancor {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

#ifdef CANCOR_EXACT_ALLOCATIONS  // A heap block for each request, so sanitizers see overruns.
constexpr std::size_t smallest_block = 0;
constexpr std::size_t kept_between_calls = 0;
#else
constexpr std::size_t smallest_block = std::size_t{1} << 20;
constexpr std::size_t kept_between_calls = std::size_t{32} << 20;
#endif

Arena& thread_arena() {
#if defined(__MINGW32__) && defined(__GLIBCXX__)
  // MinGW's GCC frees a thread's variables before it runs their destructors.
  thread_local Arena* const arena = [] {
    auto* made = new Arena;
    abi::__cxa_thread_atexit([](void* own) { delete static_cast<Arena*>(own); }, made, nullptr);
    return made;
  }();
  return *arena;
#else
  thread_local Arena arena;
  return arena;
#endif
}

}  // namespace

Scratch::Scratch() : Scratch(thread_arena()) {}

void Arena::open_block(std::size_t bytes) {
  // Reuse the smallest free block that fits; when none does, replace the free ones.
  const auto first_free = static_cast<Index>(top_.blocks_used);
  auto best = blocks_.end();
  for (auto block = blocks_.begin() + first_free; block != blocks_.end(); ++block) {
    if (block->size >= bytes && (best == blocks_.end() || block->size < best->size)) best = block;
  }
  if (best == blocks_.end() || smallest_block == 0) {
    for (; blocks_.size() > top_.blocks_used; blocks_.pop_back()) reserved_ -= blocks_.back().size;
    const bool huge = smallest_block > 0 && bytes > huge_page / 2;
    // Small pages cost far more to fault in, so fill the last huge one unless that wastes much.
    const std::size_t whole = (bytes + huge_page - 1) / huge_page * huge_page;
    const bool rounds = huge && (whole <= 2 * huge_page || whole - bytes < bytes / 5);
    const std::size_t size = rounds ? whole : std::max(bytes, smallest_block);
    const std::align_val_t boundary{huge ? huge_page : alignment};
    Block block{{static_cast<std::byte*>(::operator new(size, boundary)), Release{boundary}}, size};
#ifdef MADV_HUGEPAGE
    if (huge) madvise(block.memory.get(), size / huge_page * huge_page, MADV_HUGEPAGE);
#endif
    blocks_.push_back(std::move(block));
    reserved_ += size;
    best = blocks_.end() - 1;
  }
  std::iter_swap(best, blocks_.begin() + first_free);
  const Block& block = blocks_[top_.blocks_used];
  top_ = {top_.blocks_used + 1, block.memory.get(), block.size};
}

void Arena::trim() {
  for (; !blocks_.empty() && reserved_ > kept_between_calls; blocks_.pop_back()) {
    reserved_ -= blocks_.back().size;
  }
}

}  // namespace cancor
