// From the caller's arguments to the rows of one problem.
#pragma once

#include <string>
#include <vector>

#include "cancor/options.hpp"
#include "data/reader.hpp"

namespace cancor {

inline constexpr std::array<const char*, 2> side_names{"X", "Y"};

inline std::string set_name(const Options& options, Index set) {
  return options.sets.empty() ? side_names[set] : "view " + std::to_string(set);
}

/// The tables of one problem, and the rows of them to use.
struct Observations {
  std::array<Table, 2> sides;
  Table weights;
  Table confounds;
  Selection rows;
  bool copies = false;  ///< Whether the weights count draws, so that their units matter.
  const Options* unfitted =
      nullptr;  ///< Set while views that depend on the rows are still to be fitted.
};

/// Applies the weights and, if asked, leaves out rows with NaN. Rows of weight 0 are left out too.
Rows select_rows(Arena& arena, const Observations& sample, bool drop_missing);

void require_two_rows(double count);
/// Checks that the tables have columns and agree in their rows.
void check_shapes(const Data& data);
void check_sets(const Data& data, const Options& options);
void check_ridge(const Ridge& ridge);
/// The number of components, checked against the shape, with the ridges checked too.
Index checked_components(const Options& options, Index p, Index q, double n);

/// The one problem that `data` holds, for callers that take no batch.
Observations single_sample(const Data& data, const char* caller);

/// The batch shape that several arguments broadcast to.
class Broadcast {
 public:
  Broadcast() = default;
  explicit Broadcast(const Data& data);

  void include(std::span<const Index> shape, const char* name);
  std::span<const Index> shape() const { return shape_; }
  Index count() const { return count_; }

  Table at(const Tables& tables, Index problem) const;
  Observations at(const Data& data, Index problem) const;
  /// The flat index into a contiguous argument of the given batch shape.
  Index index_into(std::span<const Index> shape, Index problem) const;
  /// "problem 3: " or "problem (1, 2): ", or nothing outside a batch.
  std::string label(Index problem) const;

 private:
  template <class Visitor>
  void visit_axes(std::span<const Index> shape, Index problem, const Visitor& visit) const;

  std::vector<Index> shape_;
  Index count_ = 1;
};

}  // namespace cancor
