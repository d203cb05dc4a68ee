# Headers here are included by folder, as "io/npy.h".
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # peers/ links the libraries into a Python module
add_subdirectory(reference)

file(GLOB io_sources CONFIGURE_DEPENDS io/*.cpp)
add_library(cubefold_io STATIC ${io_sources})
target_include_directories(cubefold_io PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cubefold_io PUBLIC cubefold PRIVATE fmt::fmt)

find_package(nlohmann_json REQUIRED)
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_library(cubefold_bench STATIC ${bench_sources})
target_link_libraries(cubefold_bench
  PUBLIC cubefold_io
  PRIVATE cubefold_reference fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# The fitter takes the weights' names and comments from the text of their header.
set(weights_header ${PROJECT_SOURCE_DIR}/reduce/routines/dense/gpu_weights.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${weights_header})
file(READ ${weights_header} weights_text)
file(CONFIGURE OUTPUT generated/gpu_weights.inc CONTENT "R\"header(@weights_text@)header\"" @ONLY)
set_source_files_properties(bench/weights.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

unset(CMAKE_POSITION_INDEPENDENT_CODE)
find_package(CLI11 REQUIRED)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(cubefold_cli ${cli_sources})
set_target_properties(cubefold_cli PROPERTIES OUTPUT_NAME cubefold)
target_compile_definitions(cubefold_cli PRIVATE CUBEFOLD_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubefold_cli PRIVATE cubefold_bench CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

# These do little at run time, and their headers take several times longer to compile optimised.
set_source_files_properties(cli/main.cpp cli/records.cpp bench/json.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
