#include "data/sample.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// Sets keep[i] to false for each row with NaN, or throws if that is an error.
void screen(const Table& table, const char* name, const Selection& rows, bool drop_missing,
            bool* keep) {
  if (table.cols == 0) return;
  const Scratch scratch;
  const Reader reader(scratch, table, {rows}, name);
  const auto nothing =
      zeros(scratch, table.cols, 1);  // Only a value that is not finite survives it.
  parallel_for(ceil_div(rows.count, block_rows), work_of(rows.count, table.cols + lanes, 30),
               [&](Index task) {
                 const Scratch local;
                 const Index first = task * block_rows;
                 const auto marks = matrix(local, std::min(block_rows, rows.count - first), 1);
                 reader.project(first, nothing, marks);
                 for (Index i = 0; i < marks.rows; ++i) {
                   if (marks(i, 0) != 0) {
                     keep[first + i] =
                         check_row(table, name, rows.source(first + i), !drop_missing);
                   }
                 }
               });
}

/// Says whether all are positive.
bool check_weights(const Observations& sample, const double* weights, bool drop_missing) {
  bool positive = true;
  for (Index i = 0; i < sample.rows.count; ++i) {
    if (weights[i] > 0 && weights[i] < infinity) continue;
    positive = false;
    if (weights[i] == 0) continue;
    check_row(sample.weights, "sample_weight", sample.rows.source(i), !drop_missing);
    if (weights[i] < 0) {
      throw Error(message("sample_weight is negative (", weights[i], ") at row ",
                          sample.rows.source(i), "; weights must be 0 or more"));
    }
  }
  return positive;
}

void take_roots(Rows& rows, double* weights) {
  double largest = 0;
  for (Index i = 0; i < rows.count; ++i) {
    largest = max(largest, weights[i]);
    rows.repeated &= weights[i] == std::floor(weights[i]);
  }
  // Dividing by a power of two keeps sums of whole numbers exact.
  const int exponent = std::clamp(std::ilogb(largest), -1000, 1000);
  const double unit = std::ldexp(1.0, -exponent);
  rows.mass = 0;
  for (Index first = 0; first < rows.count; first += 1024) {
    auto part = as_vector(weights + first, std::min<Index>(1024, rows.count - first));
    rows.mass += (part * unit).sum();
    part = (part * unit).sqrt();
  }
  rows.roots = weights;
  rows.unit = 1 / unit;
  rows.n = effective_size(rows.mass * rows.unit, static_cast<double>(rows.count));
  if (rows.n == infinity) throw Error("the sum of sample_weight overflows; rescale the weights");
}

std::string shape_text(std::span<const Index> shape) {
  std::string text;
  for (const Index size : shape) text += message(text.empty() ? "" : ", ", size);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace

Rows select_rows(Arena& arena, const Observations& sample, bool drop_missing) {
  Rows rows{sample.rows};
  double* weights = nullptr;
  bool complete = !drop_missing;
  if (sample.weights.cols > 0) {
    weights = arena.take<double>(rows.count);
    load_column(sample.weights, rows, 0, weights);
    complete &= check_weights(sample, weights, drop_missing);
  }
  if (!complete) {
    bool* keep = arena.filled(rows.count, true);
    if (sample.unfitted == nullptr || !sample.unfitted->fill_missing) {
      for (const int s : {0, 1}) screen(sample.sides[s], side_names[s], rows, drop_missing, keep);
      screen(sample.confounds, "confounds", rows, drop_missing, keep);
    }
    for (Index i = 0; weights != nullptr && i < rows.count; ++i) keep[i] &= weights[i] > 0;
    if (const Index kept = std::count(keep, keep + rows.count, true); kept < rows.count) {
      Index* index = arena.take<Index>(kept);
      for (Index i = 0, next = 0; i < rows.count; ++i) {
        if (!keep[i]) continue;
        if (weights != nullptr) weights[next] = weights[i];
        index[next++] = rows.source(i);
      }
      rows = {{kept, index}};
    }
  }
  rows.copies = sample.copies;
  rows.dropped = sample.rows.count - rows.count;
  rows.mass = rows.n = static_cast<double>(rows.count);
  if (weights != nullptr && rows.count > 0) take_roots(rows, weights);
  return rows;
}

void require_two_rows(double count) {
  if (count >= 2) return;
  throw Error(
      message("X and Y have ", count, count == 1 ? " sample" : " samples",
              " to use; a correlation needs at least 2 complete rows whose weight is not zero"));
}

void check_shapes(const Data& data) {
  for (const auto& [table, name] : {std::pair{&data.x, "X"}, {&data.y, "Y"}}) {
    if (table->cols == 0) throw Error(message(name, " has no columns; it needs at least one"));
  }
  for (const auto& [table, name] : {std::pair{&data.y, "Y"},
                                    {&data.weights, "sample_weight"},
                                    {&data.confounds, "confounds"}}) {
    if (table->cols > 0 && table->rows != data.x.rows) {
      throw Error(message("X has ", data.x.rows, " rows but ", name, " has ", table->rows,
                          "; rows are observations, and each needs the same ones"));
    }
  }
}

void check_sets(const Data& data, const Options& options) {
  if (options.sets.empty() && data.further.empty()) return;
  std::vector<Table> tables{static_cast<const Table&>(data.x), static_cast<const Table&>(data.y)};
  tables.insert(tables.end(), data.further.begin(), data.further.end());
  const auto fits = [&](const Table& table, const Set& set) {
    return table.cols == set.cols && table.cols > 0 && table.rows == data.x.rows;
  };
  if (!std::ranges::equal(tables, options.sets, fits) || options.window != 0) {
    throw Error(
        "several sets need equal rows, options that give each one's columns, and no window");
  }
}

void check_ridge(const Ridge& ridge) {
  if (!(ridge.value >= 0)) {
    throw Error(
        message("reg is ", ridge.value, "; a penalty must not be negative or NaN: use 0 or more"));
  }
  if (ridge.shrinkage && !ridge.scale) {
    throw Error(
        "reg=\"auto\" estimates a penalty for standardised columns; use scale=True, or give reg as "
        "a number");
  }
}

Index checked_components(const Options& options, Index p, Index q, double n) {
  check_ridge(options.x);
  check_ridge(options.y);
  if (!(options.tolerance > 0 && options.tolerance <= 1e-2))
    throw Error(message("tol is ", options.tolerance, "; it must be above 0 and at most 0.01"));
  require_two_rows(n);
  const auto most = static_cast<Index>(std::min(static_cast<double>(std::min(p, q)), n - 1));
  if (options.components < 0 || options.components > most) {
    throw Error(message("n_components is ", options.components,
                        ", but must be from 1 to min(p, q, n - 1) = ", most));
  }
  return options.components == 0 ? most : options.components;
}

Observations single_sample(const Data& data, const char* caller) {
  check_shapes(data);
  const Broadcast shape(data);
  if (!shape.shape().empty()) {
    throw Error(
        message(caller, " takes one problem, not a batch; X and Y must have one or two axes"));
  }
  return shape.at(data, 0);
}

Broadcast::Broadcast(const Data& data) {
  include(data.x.batch_shape, "X");
  include(data.y.batch_shape, "Y");
  include(data.weights.batch_shape, "sample_weight");
  include(data.confounds.batch_shape, "confounds");
}

void Broadcast::include(std::span<const Index> shape, const char* name) {
  if (shape.empty()) return;
  std::vector<Index> joint = shape_;
  if (shape.size() > joint.size()) joint.insert(joint.begin(), shape.size() - joint.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Index& size = joint[joint.size() - shape.size() + axis];
    if (size != 1 && shape[axis] != 1 && size != shape[axis]) {
      throw Error(message("the batch axes of ", name, ", ", shape_text(shape),
                          ", do not broadcast with ", shape_text(shape_),
                          "; each axis must match or have length 1"));
    }
    if (size == 1) size = shape[axis];
  }
  shape_ = std::move(joint);
  double count = 1;
  for (const Index size : shape_) count *= static_cast<double>(size);
  if (count > 0x1p52) throw std::bad_alloc();
  count_ = static_cast<Index>(count);
}

template <class Visitor>
void Broadcast::visit_axes(std::span<const Index> shape, Index problem,
                           const Visitor& visit) const {
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const Index size = shape_[shape_.size() - back];
    const Index rest = problem < size ? 0 : problem / size;
    const std::size_t axis = shape.size() - back;
    visit(axis, shape[axis] == 1 ? 0 : problem - rest * size);
    problem = rest;
  }
}

Table Broadcast::at(const Tables& tables, Index problem) const {
  Table table = static_cast<const Table&>(tables);
  visit_axes(tables.batch_shape, problem, [&](std::size_t axis, Index position) {
    table.data = static_cast<const char*>(table.data) + position * tables.batch_strides[axis];
  });
  return table;
}

Observations Broadcast::at(const Data& data, Index problem) const {
  return {{at(data.x, problem), at(data.y, problem)},
          at(data.weights, problem),
          at(data.confounds, problem),
          {data.x.rows}};
}

Index Broadcast::index_into(std::span<const Index> shape, Index problem) const {
  Index index = 0;
  Index step = 1;
  visit_axes(shape, problem, [&](std::size_t axis, Index position) {
    index += position * step;
    step *= shape[axis];
  });
  return index;
}

std::string Broadcast::label(Index problem) const {
  if (shape_.size() <= 1) return shape_.empty() ? "" : message("problem ", problem, ": ");
  std::vector<Index> index(shape_.size());
  visit_axes(shape_, problem, [&](std::size_t axis, Index position) { index[axis] = position; });
  return "problem " + shape_text(index) + ": ";
}

}  // namespace cancor
