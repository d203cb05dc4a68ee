# A suite that needs something of a vendor's shows as skipped where that is not installed.
add_executable(test_vendors cuda_test.cpp cupti_test.cpp driver_test.cpp hip_test.cpp)
target_compile_options(test_vendors PRIVATE -O0)
target_link_libraries(test_vendors PRIVATE cubefold_test_support ${CMAKE_DL_LIBS})

# Named as the NVIDIA driver is, and kept out of lib/, where other programs would find it.
add_library(test_stand_in SHARED stand_in.cpp)
set_target_properties(test_stand_in PROPERTIES
  OUTPUT_NAME cuda VERSION 987.65.04 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
target_compile_definitions(test_vendors PRIVATE CUBEFOLD_STAND_IN="$<TARGET_SONAME_FILE:test_stand_in>")
add_dependencies(test_vendors test_stand_in)
add_test(NAME vendors.cuda_stand_in COMMAND test_vendors --test-suite=cuda_stand_in)

add_library(test_old_hip SHARED old_hip.cpp)
set_target_properties(test_old_hip PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 6 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
target_compile_definitions(test_vendors PRIVATE CUBEFOLD_OLD_HIP="$<TARGET_SONAME_FILE:test_old_hip>")
add_dependencies(test_vendors test_old_hip)
add_test(NAME vendors.hip_stand_in COMMAND test_vendors --test-suite=hip_stand_in)

find_path(CUDA_HEADERS cuda.h HINTS /usr/local/cuda/include)
find_path(CUPTI_HEADERS cupti.h HINTS /usr/local/cuda/include /usr/local/cuda/extras/CUPTI/include)
find_path(HIP_HEADERS hip/hip_runtime_api.h HINTS /opt/rocm/include)
foreach(folder ${CUDA_HEADERS} ${CUPTI_HEADERS} ${HIP_HEADERS})
  if(folder)
    target_include_directories(test_vendors SYSTEM PRIVATE ${folder})
  endif()
endforeach()

foreach(suite cuda_header cupti_header hip_header hip6_header hip_without_gpu)
  add_test(NAME vendors.${suite} COMMAND test_vendors --test-suite=${suite})
  set_tests_properties(vendors.${suite} PROPERTIES SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
