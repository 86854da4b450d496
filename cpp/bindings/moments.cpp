#include "convert.hpp"

namespace cancor::python {
namespace {

using Values = py::array_t<double, py::array::c_style | py::array::forcecast>;

constexpr std::array<std::pair<const char*, std::vector<double> Moments::Snapshot::*>, 9> arrays{{
    {"x_basis", &Moments::Snapshot::x_basis},
    {"y_basis", &Moments::Snapshot::y_basis},
    {"digits", &Moments::Snapshot::digits},
    {"exponents", &Moments::Snapshot::exponents},
    {"epsilons", &Moments::Snapshot::epsilons},
    {"masses", &Moments::Snapshot::masses},
    {"means", &Moments::Snapshot::means},
    {"scatter", &Moments::Snapshot::scatter},
    {"factor", &Moments::Snapshot::factor},
}};

py::dict to_dict(const Moments& moments) {
  const Moments::Snapshot snapshot = moments.snapshot();
  py::dict out;
  out["p"] = snapshot.p;
  out["q"] = snapshot.q;
  out["rows"] = snapshot.rows;
  out["rows_dropped"] = snapshot.rows_dropped;
  out["whole_weights"] = snapshot.whole_weights;
  out["additions"] = snapshot.additions;
  for (const auto& [name, member] : arrays) out[name] = to_array(snapshot.*member);
  return out;
}

Moments from_dict(const py::dict& fields) {
  Moments::Snapshot snapshot;
  snapshot.p = py::int_(fields["p"]).cast<Index>();
  snapshot.q = py::int_(fields["q"]).cast<Index>();
  snapshot.rows = py::float_(fields["rows"]);
  snapshot.rows_dropped = py::float_(fields["rows_dropped"]);
  snapshot.whole_weights = py::bool_(fields["whole_weights"]);
  snapshot.additions = py::float_(fields["additions"]);
  for (const auto& [name, member] : arrays) {
    const Values values(fields[name]);
    (snapshot.*member).assign(values.data(), values.data() + values.size());
  }
  return Moments(snapshot);
}

}  // namespace

// The Python class that wraps this one holds a lock around every call.
void bind_moments(py::module_& module) {
  py::class_<Moments>(module, "Moments", py::module_local())
      .def(py::init<>())
      .def(py::init(&from_dict))
      .def("snapshot", &to_dict)
      .def("n_samples", &Moments::n_samples)
      .def("forget", &Moments::forget)
      .def("rows_seen", &Moments::rows_seen)
      .def("all_dropped", &Moments::all_dropped)
      .def("update",
           [](Moments& moments, py::handle x, py::handle y, py::handle weights,
              const Options& options) {
             const Data data = view(x, y, weights, py::none());
             const WithoutGil released;
             moments.update(data, options);
           })
      .def("merge",
           [](Moments& moments, const Moments& other, const Options& options) {
             const WithoutGil released;
             moments.merge(other, options.execution);
           })
      .def("fit", [](const Moments& moments, const Options& options) {
        NumpyOutput output(0);
        moments.fit(options, output);
        return output.fitted();
      });
}

}  // namespace cancor::python
