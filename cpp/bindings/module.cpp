// The entry point of one instruction set's module.
#include "convert.hpp"

// threadpoolctl reaches these through the dynamic linker.
extern "C" {
PYBIND11_EXPORT int cancor_get_num_threads() { return cancor::default_threads(); }
PYBIND11_EXPORT void cancor_set_num_threads(int threads) { cancor::set_default_threads(threads); }
}

PYBIND11_MODULE(CANCOR_MODULE, module, pybind11::mod_gil_not_used()) {
  cancor::python::bind_core(module);
  cancor::python::bind_fitting(module);
  cancor::python::bind_applying(module);
  cancor::python::bind_moments(module);
  cancor::python::bind_resampling(module);
}
