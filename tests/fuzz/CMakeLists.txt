# Every build compiles the fuzz targets, so that they keep up with the code. The fuzz preset also links them.
set(targets ir_text npy cache_entry bundle plan_name operation_text)
list(TRANSFORM targets APPEND .cpp OUTPUT_VARIABLE sources)

if(NOT CUBEFOLD_FUZZ)
  add_library(cubefold_fuzz OBJECT entry.cpp ${sources})
  target_compile_options(cubefold_fuzz PRIVATE -O0)
  target_link_libraries(cubefold_fuzz PRIVATE cubefold_io)
  return()
endif()

# The library without its code generator, which would bring in LLVM. The linker drops what would call that.
file(GLOB io_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/io/*.cpp)
add_library(cubefold_parsers STATIC ${io_sources})
target_include_directories(cubefold_parsers PUBLIC ${PROJECT_BINARY_DIR}/include ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(cubefold_parsers PRIVATE cubefold_ir cubefold_runtime cubefold_autotune cubefold_reduce fmt::fmt)
# Or the search would go into the JSON library's branches, which far outnumber ours.
file(CONFIGURE OUTPUT unguided.txt CONTENT "fun:*nlohmann*\n")
target_compile_options(cubefold_autotune PRIVATE -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_BINARY_DIR}/unguided.txt)

add_custom_target(cubefold_fuzz)
foreach(target IN LISTS targets)
  add_executable(fuzz_${target} entry.cpp ${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE cubefold_parsers -fsanitize=fuzzer)
  target_link_options(fuzz_${target} PRIVATE LINKER:--gc-sections)
  add_dependencies(cubefold_fuzz fuzz_${target})

  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${target})
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME fuzz.${target} COMMAND fuzz_${target} ${corpus} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${target}
    -max_total_time=600 -timeout=20 -malloc_limit_mb=256 -print_final_stats=1)
endforeach()
# A plan refers to the code that would compile its kernels, which naming it never runs.
target_link_options(fuzz_plan_name PRIVATE LINKER:--unresolved-symbols=ignore-all)
