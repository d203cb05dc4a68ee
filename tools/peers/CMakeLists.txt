# With build/python on PYTHONPATH, `python -m peers` runs from the build tree. No wheel holds it.
nanobind_add_module(_bench STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN cubefold bench.cpp)
target_include_directories(_bench PRIVATE ${PROJECT_SOURCE_DIR}/bindings/python)
target_link_libraries(_bench PRIVATE cubefold_bench fmt::fmt)
cubefold_python_package(_bench peers *.py *.pyi *.cuh)
