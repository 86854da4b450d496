// Results that own their memory: the short way to use the library.
#pragma once

#include <vector>

#include "cancor/apply.hpp"
#include "cancor/fit.hpp"

namespace cancor {

/// A dense row-major array.
class Array final : public ArrayOutput {
 public:
  double* allocate(std::span<const Index> batch_shape, std::span<const Index> core_shape) override {
    shape.assign(batch_shape.begin(), batch_shape.end());
    shape.insert(shape.end(), core_shape.begin(), core_shape.end());
    std::size_t size = 1;
    for (const Index length : shape) size *= static_cast<std::size_t>(length);
    values.resize(size);
    return values.data();
  }

  std::vector<Index> shape;
  std::vector<double> values;
};

/// The result of any of the fitting functions. Fitting into it again reuses its memory.
class Model final : public Output {
 public:
  double* allocate(std::span<const Index> batch_shape, const Layout& layout) override {
    layout_ = layout;
    return storage_.allocate(batch_shape, {&layout_.stride, 1});
  }

  const Layout& layout() const { return layout_; }
  Records records() const {
    return {storage_.values.data(), layout_,
            std::span(storage_.shape).first(storage_.shape.size() - 1)};
  }

  /// `count` values of a problem's record, from an offset that `layout()` gives.
  std::span<const double> field(Index offset, Index count, Index problem = 0) const {
    return {storage_.values.data() + problem * layout_.stride + offset,
            static_cast<std::size_t>(count)};
  }
  std::span<const double> correlations(Index problem = 0) const {
    return field(layout_.correlations, layout_.components, problem);
  }
  /// (cols, k), for side 0 (X) or 1 (Y).
  std::span<const double> weights(int side, Index problem = 0) const {
    return field(layout_.sides.at(side).weights, layout_.sides.at(side).cols * layout_.components,
                 problem);
  }
  std::span<const double> loadings(int side, Index problem = 0) const {
    return field(layout_.sides.at(side).loadings, layout_.sides.at(side).cols * layout_.components,
                 problem);
  }

  Array transform(int side, const Tables& rows, const Tables& confounds = {}) const {
    Array scores;
    cancor::transform(records(), side, rows, confounds, {}, scores);
    return scores;
  }
  Array score(const Data& data) const {
    Array correlations;
    cancor::score(records(), data, {}, correlations);
    return correlations;
  }

 private:
  Layout layout_;
  Array storage_;
};

inline Model fit(const Data& data, const Options& options = {}) {
  Model model;
  fit(data, options, model);
  return model;
}

}  // namespace cancor
