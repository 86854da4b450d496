#include "fitting/lanes.hpp"

#include "pairs/canonical_pairs.hpp"

namespace cancor {
namespace {

/// The same matrix of `lanes` problems, in lane form.
template <class Getter>
Matrix<Pack> gather_each(Arena& arena, const Getter& get) {
  LaneSources sources;
  for (Index l = 0; l < lanes; ++l) sources[l] = get(l);
  return gather(arena, sources);
}

/// The same for a struct of numbers.
template <template <class> class Numbers, class Getter>
Numbers<Pack> gather_numbers(Arena& arena, const Getter& get) {
  constexpr Index size = sizeof(Numbers<double>) / sizeof(double);
  const auto values = gather_each(arena, [&](Index l) {
    const Numbers<double>* numbers = get(l);
    return Matrix<double>{const_cast<double*>(reinterpret_cast<const double*>(numbers)), 1, size,
                          size};
  });
  return *reinterpret_cast<const Numbers<Pack>*>(values.data);
}

Mask write_pairs_into(Arena& arena, const std::array<WhitenedView<Pack>, 2>& sides,
                      const Matrix<Pack>& k, const SampleSize<Pack>& sample_size,
                      const Layout& layout, const Targets& targets) {
  for (const double* target : targets) {  // The records arrive in the cache meanwhile.
    for (Index j = 0; target != nullptr && j < std::min<Index>(layout.stride, 512); j += 8) {
      prefetch(reinterpret_cast<std::uintptr_t>(target + j));
    }
  }
  Pack* record = arena.take<Pack>(layout.size);
  const Mask doubtful = write_pairs(arena, sides, k, sample_size, layout, record);
  scatter(record, layout.stride, targets);
  return doubtful;
}

}  // namespace

// A lane without a problem repeats another's.
Shortfall solve_in_lanes(const std::array<const CrossProducts*, lanes>& problems,
                         const WhiteningGoal& goal, const Layout& layout, const Targets& targets) {
  const auto present =
      std::ranges::find_if(problems, [](const CrossProducts* m) { return m != nullptr; });
  if (present == problems.end()) return {};
  const auto sums_in = [&](Index l) -> const Covariances<double>& {
    return (problems[l] == nullptr ? *present : problems[l])->sums;
  };
  const Scratch scratch;
  Covariances<Pack> sums;
  for (const int s : {0, 1}) {
    sums.states[s] = gather_each(scratch, [&](Index l) { return sums_in(l).states[s]; });
    sums.within[s] = gather_each(scratch, [&](Index l) { return sums_in(l).within[s]; });
  }
  sums.between = gather_each(scratch, [&](Index l) { return sums_in(l).between; });
  sums.sample_size =
      gather_numbers<SampleSize>(scratch, [&](Index l) { return &sums_in(l).sample_size; });

  const auto grams = correlate(scratch, sums);
  std::array<ViewWhitening<Pack>, 2> sides;
  Shortfall out{false};
  for (const int s : {0, 1}) {
    std::array<const RankEvidence*, lanes> evidences{};
    for (Index l = 0; l < lanes; ++l) {
      if (problems[l] != nullptr) evidences[l] = &problems[l]->evidence[s];
    }
    sides[s] = whiten<Pack>(scratch, grams[s], sums.sample_size.reg[s], goal.scaled[s], evidences,
                            goal.tolerance);
    out.sides[s] = sides[s].doubtful || !sides[s].side.error.holds();
    out.unsolved = out.unsolved || sides[s].doubtful || !sides[s].side.error.may_hold();
  }
  if (!any(!out.unsolved)) return out;
  const auto k = whitened_cross(scratch, sums.between, sides[0], sides[1]);
  out.unsolved = out.unsolved || write_pairs_into(scratch, {sides[0].side, sides[1].side}, k,
                                                  sums.sample_size, layout, targets);
  return out;
}

Mask write_pairs_in_lanes(std::span<const WhitenedProblem> problems, const Layout& layout,
                          const Targets& targets) {
  const Scratch scratch;
  const auto in_lane = [&](Index l) -> const WhitenedProblem& {
    return problems[std::min(l, std::ssize(problems) - 1)];
  };
  std::array<WhitenedView<Pack>, 2> sides;
  for (const int s : {0, 1}) {
    const auto each = [&](double WhitenedView<double>::* field) {
      return from_lanes<Pack>([&](Index l) { return in_lane(l).sides[s]->*field; });
    };
    sides[s].rank = each(&WhitenedView<double>::rank);
    sides[s].reg = each(&WhitenedView<double>::reg);
    sides[s].noise_share = each(&WhitenedView<double>::noise_share);
    sides[s].error =
        gather_numbers<ErrorBound>(scratch, [&](Index l) { return &in_lane(l).sides[s]->error; });
    for (const WhitenedProblem& problem : problems) sides[s].scaled &= problem.sides[s]->scaled;
  }
  for (int s = 0; s < 2 && needs_vectors(sides, layout); ++s) {
    const auto each = [&](const auto& get) {
      return gather_each(scratch, [&](Index l) { return get(*in_lane(l).sides[s]); });
    };
    sides[s].columns =
        columns_from(each([](const auto& side) { return side.columns.state; }),
                     each([](const auto& side) { return summary_of(side.columns); }));
    sides[s].to_weights = each([](const auto& side) { return side.to_weights; });
    sides[s].to_loadings = each([&](const auto& side) { return loadings_map(scratch, side); });
  }
  return write_pairs_into(
      scratch, sides, gather_each(scratch, [&](Index l) { return in_lane(l).k; }),
      gather_numbers<SampleSize>(scratch, [&](Index l) { return in_lane(l).sample_size; }), layout,
      targets);
}

}  // namespace cancor
