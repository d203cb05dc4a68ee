find_library(PTHREADPOOL_LIBRARY NAMES pthreadpool REQUIRED)
cubefold_part(runtime ${PTHREADPOOL_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
cubefold_source_hash(runtime lowering_version ir/*.h ir/*.cpp codegen/*.h codegen/*.cpp runtime/*_device.cpp)

# The library lasts as long as the process, whose threads may be in it: it is neither destroyed nor unloaded.
target_link_options(cubefold PRIVATE LINKER:--wrap=__cxa_atexit LINKER:-z,nodelete)

# UBSan looks for a signature just before each function that is called, where the JIT's have no memory.
set_source_files_properties(cpu_device.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
