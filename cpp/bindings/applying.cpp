// The bindings that take fitted records.
#include "convert.hpp"

namespace cancor::python {
namespace {

/// Calls apply(rows, confounds, output); returns None for rows that need converting first.
/// A 1-D input is one row if it has the length of one, and a column otherwise.
template <class Function>
py::object map_rows(py::handle rows, py::handle confounds, Index cols, const Function& apply) {
  auto tables = try_view(rows);
  if (!tables) return py::none();
  Tables confound_tables = view(confounds);
  const auto is_flat = [](py::handle object) {
    return py::isinstance<py::array>(object) &&
           py::reinterpret_borrow<py::array>(object).ndim() == 1;
  };
  const bool one_row = is_flat(rows) && tables->rows == cols;
  if (one_row) std::swap(tables->rows, tables->cols);
  if (one_row && is_flat(confounds)) std::swap(confound_tables.rows, confound_tables.cols);
  NumpyOutput output(cells(*tables), one_row);
  apply(*tables, confound_tables, output);
  return output.array();
}

}  // namespace

void bind_applying(py::module_& module) {
  module.def("transform", [](const py::tuple& fitted, int side, py::handle rows,
                             py::handle confounds, const Options& options) {
    const Records records = view_records(fitted);
    return map_rows(rows, confounds,
                    options.features.at(side).lags.empty() ? records.layout.inputs[side].cols : -1,
                    [&](const Tables& tables, const Tables& given, ArrayOutput& output) {
                      transform(records, side, tables, given, options, output);
                    });
  });
  py::class_<Predictor>(module, "Predictor", py::module_local())
      .def(py::init([](const py::tuple& fitted, int side, int target, const Options& options) {
             const Records records = view_records(fitted);
             const WithoutGil released;
             return Predictor(records, side, target, options.execution);
           }),
           py::keep_alive<1, 2>());
  module.def("predict", [](const Predictor& predictor, py::handle rows, py::handle confounds,
                           const Options& options) {
    return map_rows(rows, confounds, options.features[0].lags.empty() ? predictor.input_cols() : -1,
                    [&](const Tables& tables, const Tables& given, ArrayOutput& output) {
                      predictor.apply(tables, given, options, output);
                    });
  });
  module.def("score", [](const py::tuple& fitted, py::handle x, py::handle y, py::handle weights,
                         py::handle confounds, const Options& options) {
    const Data data = view(x, y, weights, confounds);
    NumpyOutput output(cells(data));
    score(view_records(fitted), data, options, output);
    return output.array();
  });
  module.def("step_statistics", [](const py::tuple& fitted) {
    NumpyOutput output(0);
    step_statistics(view_records(fitted), output);
    return output.array();
  });
  module.def("variance_shares", [](const py::tuple& fitted, int side, int scored) {
    NumpyOutput output(0);
    variance_shares(view_records(fitted), side, scored, output);
    return output.array();
  });
  module.def("cross_loadings", [](const py::tuple& fitted, int side) {
    NumpyOutput output(0);
    cross_loadings(view_records(fitted), side, output);
    return output.array();
  });
}

}  // namespace cancor::python
