add_executable(test_released files_test.cpp plans_test.cpp)
target_compile_options(test_released PRIVATE -O0)
target_compile_definitions(test_released PRIVATE CUBEFOLD_RELEASED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")
target_link_libraries(test_released PRIVATE cubefold_test_support)
add_test(NAME released COMMAND test_released)

# Each program checks its own result, but for the tutorial's, which prints it.
foreach(source every_struct.c from_c.c chunks.cpp new_instruction.cpp row_sums.cpp scale_kernel.cpp tune_kernel.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(released_${name} programs/${source})
  target_compile_options(released_${name} PRIVATE -O0)
  target_link_libraries(released_${name} PRIVATE cubefold::cubefold)
  if(source MATCHES "\\.c$")
    target_include_directories(released_${name} BEFORE PRIVATE include)
  endif()
  add_test(NAME released.${name} COMMAND released_${name})
  set_tests_properties(released.${name} PROPERTIES ENVIRONMENT CUBEFOLD_CACHE=off)
endforeach()
set_tests_properties(released.chunks PROPERTIES PASS_REGULAR_EXPRESSION "^rms: 5\n$")

# The tutorial's plug-in, where chunks.cpp looks for it.
add_library(released_rms MODULE programs/rms.cpp)
target_compile_options(released_rms PRIVATE -O0)
target_link_libraries(released_rms PRIVATE cubefold::cubefold)
set_target_properties(released_rms PROPERTIES
  PREFIX "" OUTPUT_NAME rms LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(released_chunks released_rms)
add_test(NAME released.rms COMMAND cubefold_cli --plugin rms.so check errors --dtype f32)
