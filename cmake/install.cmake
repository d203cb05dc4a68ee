# What `cmake --install` puts in place. The result can be moved as a whole.
include(CMakePackageConfigHelpers)

install(TARGETS cubefold EXPORT cubefold INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(CUBEFOLD_BUILD_TOOLS)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(cubefold_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
  install(TARGETS cubefold_cli)
endif()

# The public headers are these, and all that they include.
set(pending
  c/cubefold.h reduce/reduce.h reduce/plugin.h reduce/check.h reduce/explain.h reduce/text.h reduce/inspect.h
  autotune/cache.h codegen/compile.h ir/dsl.h ir/math.h ir/text.h ir/verify.h)
set(installed "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST installed)
    continue()
  endif()
  list(APPEND installed ${header})
  set(source ${PROJECT_BINARY_DIR}/include/cubefold/${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${source} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cubefold/${folder})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} included REGEX "^#include <cubefold/")
  list(TRANSFORM included REPLACE "^#include <cubefold/([^>]*)>.*" "\\1")
  list(APPEND pending ${included})
endwhile()

# The library has no public dependencies, so its exported target is the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cubefold)
install(EXPORT cubefold NAMESPACE cubefold:: FILE cubefoldConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(cubefoldConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cubefoldConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cubefold.pc.in cubefold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cubefold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
