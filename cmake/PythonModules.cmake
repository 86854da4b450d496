find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0.2 CONFIG REQUIRED)

# The bindings hold no arithmetic, so one baseline build of them serves every module.
add_library(cancor_bindings OBJECT cpp/bindings/applying.cpp cpp/bindings/convert.cpp
                                   cpp/bindings/core.cpp cpp/bindings/fitting.cpp
                                   cpp/bindings/gil.cpp cpp/bindings/moments.cpp
                                   cpp/bindings/resampling.cpp)
cancor_configure(cancor_bindings)
set_target_properties(cancor_bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # pybind11 is slow to compile.
target_include_directories(cancor_bindings PUBLIC cpp/include cpp/src)
target_compile_definitions(cancor_bindings PUBLIC CANCOR_STATIC)
target_link_libraries(cancor_bindings PUBLIC pybind11::module)

foreach(variant IN LISTS CANCOR_VARIANTS)
  cancor_add_core(cancor_${variant} STATIC ${variant})
  target_compile_definitions(cancor_${variant} PUBLIC CANCOR_STATIC)
  set(module _cancor_${variant})
  pybind11_add_module(${module} MODULE NO_EXTRAS cpp/bindings/module.cpp)
  cancor_configure(${module})
  target_compile_definitions(${module} PRIVATE CANCOR_MODULE=${module})
  target_link_libraries(${module} PRIVATE cancor_bindings cancor_${variant})
  install(TARGETS ${module} DESTINATION cancor)
endforeach()

list(GET CANCOR_VARIANTS -1 best)
list(FIND all_variants ${best} highest_level)
pybind11_add_module(_cpu MODULE NO_EXTRAS cpp/bindings/cpu.cpp)
cancor_configure(_cpu)
target_compile_definitions(_cpu PRIVATE CANCOR_HIGHEST_LEVEL=${highest_level})
install(TARGETS _cpu DESTINATION cancor)
