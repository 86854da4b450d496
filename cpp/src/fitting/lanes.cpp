#include "fitting/lanes.hpp"

#include "pairs/conclude.hpp"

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

Mask conclude_into(Arena& arena, const std::array<Side<Pack>, 2>& sides, const Matrix<Pack>& k,
                   const Facts<Pack>& facts, const Layout& layout, const Targets& targets) {
  for (const double* target : targets) {  // The records arrive in the cache meanwhile.
    for (Index j = 0; target != nullptr && j < std::min<Index>(layout.stride, 512); j += 8) {
      prefetch(reinterpret_cast<std::uintptr_t>(target + j));
    }
  }
  Pack* record = arena.take<Pack>(layout.size);
  const Mask doubtful = conclude(arena, sides, k, facts, layout, record);
  scatter(record, layout.stride, targets);
  return doubtful;
}

}  // namespace

// A lane without a problem repeats another's.
Shortfall solve_in_lanes(const std::array<const Measured*, lanes>& problems, const Goal& goal,
                         const Layout& layout, const Targets& targets) {
  const auto present =
      std::ranges::find_if(problems, [](const Measured* m) { return m != nullptr; });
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
  sums.facts = gather_numbers<Facts>(scratch, [&](Index l) { return &sums_in(l).facts; });

  const auto grams = correlate(scratch, sums);
  std::array<Whitened<Pack>, 2> sides;
  Shortfall out{false};
  for (const int s : {0, 1}) {
    std::array<const Evidence*, lanes> evidences{};
    for (Index l = 0; l < lanes; ++l) {
      if (problems[l] != nullptr) evidences[l] = &problems[l]->evidence[s];
    }
    sides[s] = whiten<Pack>(scratch, grams[s], sums.facts.reg[s], goal.scaled[s], evidences,
                            goal.tolerance);
    out.sides[s] = sides[s].doubtful || !sides[s].side.error.holds();
    out.unsolved = out.unsolved || sides[s].doubtful || !sides[s].side.error.may_hold();
  }
  if (!any(!out.unsolved)) return out;
  const auto k = whitened_cross(scratch, sums.between, sides[0], sides[1]);
  out.unsolved = out.unsolved || conclude_into(scratch, {sides[0].side, sides[1].side}, k,
                                               sums.facts, layout, targets);
  return out;
}

Mask conclude_in_lanes(std::span<const WhitenedProblem> problems, const Layout& layout,
                       const Targets& targets) {
  const Scratch scratch;
  const auto in_lane = [&](Index l) -> const WhitenedProblem& {
    return problems[std::min(l, std::ssize(problems) - 1)];
  };
  std::array<Side<Pack>, 2> sides;
  for (const int s : {0, 1}) {
    const auto each = [&](double Side<double>::* field) {
      return from_lanes<Pack>([&](Index l) { return in_lane(l).sides[s]->*field; });
    };
    sides[s].rank = each(&Side<double>::rank);
    sides[s].reg = each(&Side<double>::reg);
    sides[s].noise_share = each(&Side<double>::noise_share);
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
  return conclude_into(scratch, sides, gather_each(scratch, [&](Index l) { return in_lane(l).k; }),
                       gather_numbers<Facts>(scratch, [&](Index l) { return in_lane(l).facts; }),
                       layout, targets);
}

}  // namespace cancor
