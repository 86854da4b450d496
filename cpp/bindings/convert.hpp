// NumPy arrays <-> the core's views and outputs.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <optional>

#include "cancor/cancor.hpp"
#include "gil.hpp"

namespace cancor::python {

namespace py = pybind11;

/// Views an array of real numbers with at least one axis, or a pair of one and its columns'
/// epsilons. None is a table without columns. A 1-D array is one column.
std::optional<Tables> try_view(py::handle object);
Tables view(py::handle object);
std::vector<Table> view_each(py::handle list);
/// A list as `y` holds Y and the further sets.
Data view(py::handle x, py::handle y, py::handle weights, py::handle confounds);

using Indices = py::array_t<Index, py::array::c_style>;

inline std::span<const Index> span_of(const Indices& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

inline double cells(const Table& table) {
  return static_cast<double>(table.rows) * static_cast<double>(table.cols);
}
inline double cells(const Data& data) { return cells(data.x) + cells(data.y); }

/// A tuple (records, layout), as `NumpyOutput::fitted` makes.
Records view_records(const py::tuple& fitted);

/// The options, set to let Python handle signals and, if given, to report progress.
Options monitored(Options options, py::handle progress = {});

/// Allocates a NumPy array, then releases the GIL until the result is taken. Tiny jobs keep it:
/// winning it back from another thread would take far longer than they do.
class NumpyOutput final : public Output, public ArrayOutput {
 public:
  /// `cost` is the number of input values in one problem. `drop_rows` leaves out the rows' axis.
  explicit NumpyOutput(double cost, bool drop_rows = false) : cost_(cost), drop_rows_(drop_rows) {}

  double* allocate(std::span<const Index> batch_shape, const Layout& layout) override;
  double* allocate(std::span<const Index> batch_shape, std::span<const Index> shape) override;

  py::object array();
  /// Read-only records with their layout, or the bare array if that holds only correlations.
  py::object fitted();

 private:
  double cost_;
  bool drop_rows_;
  Layout layout_;
  py::object array_;
  std::optional<WithoutGil> released_;
};

py::array_t<double> to_array(std::vector<double> values);

void bind_core(py::module_& module);
void bind_fitting(py::module_& module);
void bind_applying(py::module_& module);
void bind_moments(py::module_& module);
void bind_resampling(py::module_& module);

}  // namespace cancor::python
