// Every binding does the same: view, allocate, release the GIL, call.
#include "convert.hpp"

namespace cancor::python {

void bind_fitting(py::module_& module) {
  // Returns None for arrays that need converting first, which spares Python the check.
  module.def("fit", [](py::handle x, py::handle y, py::handle weights, py::handle confounds,
                       const Options& options) {
    const auto x_tables = try_view(x);
    const auto y_tables = try_view(y);
    if (!x_tables || !(y_tables || PyList_Check(y.ptr()))) return py::object(py::none());
    const Data data = y_tables ? Data{*x_tables, *y_tables, view(weights), view(confounds)}
                               : view(x, y, weights, confounds);
    NumpyOutput output(cells(data) * (options.features[0].kernel == Kernel::none ? 1 : 100));
    fit(data, options, output);
    return output.fitted();
  });
  module.def("fit_groups", [](py::handle x, py::handle y, py::handle weights, py::handle confounds,
                              const Indices& codes, Index count, const Options& options) {
    const Data data = view(x, y, weights, confounds);
    NumpyOutput output(cells(data));
    fit_groups(data, {span_of(codes), count}, options, output);
    return output.fitted();
  });
  module.def("fit_cov", [](py::handle xx, py::handle yy, py::handle xy, double n_samples,
                           const Options& options) {
    const CovarianceData data{view(xx), view(yy), view(xy), n_samples};
    NumpyOutput output(cells(data.xx) + cells(data.yy));
    fit_cov(data, options, output);
    return output.fitted();
  });
  module.def(
      "similarity", [](const py::list& a, const py::list& b, int measure, const Options& options) {
        const std::array layers{view_each(a), view_each(b)};
        return to_array([&] {
          const WithoutGil released;
          return similarity(layers[0], layers[1], static_cast<Measure>(measure), options.execution);
        }());
      });
  py::class_<Prepared>(module, "Prepared", py::module_local())
      .def(py::init([](py::handle y, const Options& options) {
             const Tables tables = view(y);
             const WithoutGil released;
             return Prepared(tables, options.y, options.execution);
           }),
           py::keep_alive<1, 2>())
      .def("fit", [](const Prepared& prepared, py::handle x, py::handle weights,
                     py::handle confounds, const Options& options) {
        const auto x_tables = try_view(x);
        if (!x_tables) return py::object(py::none());
        NumpyOutput output(2 * cells(*x_tables));
        prepared.fit({*x_tables, {}, view(weights), view(confounds)}, options, output);
        return output.fitted();
      });
}

}  // namespace cancor::python
