cmake_minimum_required(VERSION 3.25)
project(cubefold VERSION 0.1.0 DESCRIPTION "A JIT for tensor reductions" LANGUAGES C CXX)

option(CUBEFOLD_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(CUBEFOLD_BUILD_TOOLS "Build the cubefold command, which the tests need" ${PROJECT_IS_TOP_LEVEL})
option(CUBEFOLD_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(CUBEFOLD_FUZZ "Link the fuzz targets with libFuzzer, as the fuzz preset does" OFF)
option(CUBEFOLD_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Contraction would make the interpreter's floats, and the tests' reference, depend on the compiler.
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${CUBEFOLD_WERROR}>:-Werror>)

include(GNUInstallDirs)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# The one library. LLVM is inside it, and only cubefold's own symbols show.
add_library(cubefold SHARED)
add_library(cubefold::cubefold ALIAS cubefold)
target_compile_features(cubefold PUBLIC cxx_std_20)
target_include_directories(cubefold PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_link_options(cubefold PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
  LINKER:--gc-sections LINKER:--no-undefined LINKER:-Bsymbolic-functions)
set_target_properties(cubefold PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

# Makes the current folder a part of the library, the target cubefold_<name>, whose headers are included
# as <cubefold/name/...>.
function(cubefold_part name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/cubefold)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/cubefold/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(cubefold_${name} OBJECT ${sources})
  set_target_properties(cubefold_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(cubefold_${name} PRIVATE -fno-semantic-interposition)
  target_include_directories(cubefold_${name} PRIVATE ${PROJECT_BINARY_DIR}/include)
  target_link_libraries(cubefold_${name} PRIVATE fmt::fmt ${ARGN})
  target_link_libraries(cubefold PRIVATE cubefold_${name})
endfunction()

# Defines `const char* cubefold::<function>()` in a part, as the hash of the files that match the patterns. What
# is cached under it goes stale when they change, with no number to bump by hand.
function(cubefold_source_hash name function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/source_hash.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${sources} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} "-DSOURCES=${sources}" -P ${script})
  target_sources(cubefold_${name} PRIVATE ${output})
endfunction()

add_subdirectory(ir)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(autotune)
add_subdirectory(reduce)
add_subdirectory(bindings/c)

if(CUBEFOLD_BUILD_TOOLS OR CUBEFOLD_BUILD_TESTS)
  add_subdirectory(tools)
endif()
if(CUBEFOLD_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()
include(cmake/install.cmake)

if(CUBEFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
