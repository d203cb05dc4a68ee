# Copies into the wheel the licence notices of what it carries or has compiled in, from the installed packages.

# Installs one file that matches a pattern. A wheel for one's own use needs none, so that is no error.
function(cubefold_notice name)
  file(GLOB found ${ARGN})
  if(NOT found)
    message(WARNING "No licence notice was found for ${name}: add it before you pass this wheel on.")
    return()
  endif()
  list(GET found 0 notice)
  # Debian's notices name the full texts of common licences, and leave them out.
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" full_texts "${text}")
  foreach(file IN LISTS notice full_texts)
    file(REAL_PATH ${file} target)
    cmake_path(GET file FILENAME file_name)
    install(FILES ${target} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name} RENAME ${file_name} OPTIONAL)
  endforeach()
endfunction()

# Where Debian keeps a package's notice, and where Fedora and Arch do.
function(cubefold_system_notice name debian_package)
  cubefold_notice(${name} /usr/share/doc/${debian_package}/copyright /usr/share/licenses/${name}*/LICENSE*)
endfunction()

get_directory_property(llvm DIRECTORY ${PROJECT_SOURCE_DIR}/codegen DEFINITION LLVM_VERSION_MAJOR)
cubefold_system_notice(llvm llvm-${llvm}-dev)
cubefold_system_notice(lld liblld-${llvm}-dev)
cubefold_system_notice(cli11 libcli11-dev)
cubefold_system_notice(fmt libfmt-dev)
cubefold_system_notice(nlohmann-json nlohmann-json3-dev)
cubefold_system_notice(pthreadpool libpthreadpool-dev)
cubefold_system_notice(xxhash libxxhash-dev)
cubefold_system_notice(zstd libzstd-dev)
cubefold_notice(nanobind ${NB_DIR}-*.dist-info/licenses/LICENSE)

# nanobind's package has the notice of its hash table only as the comment that opens a header.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} comment)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map/LICENSE "${comment}*/\n")
cubefold_notice(robin-map ${CMAKE_CURRENT_BINARY_DIR}/robin-map/LICENSE)
