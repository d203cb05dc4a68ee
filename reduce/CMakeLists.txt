find_package(nlohmann_json REQUIRED)
cubefold_part(reduce nlohmann_json::nlohmann_json)
# It does little at run time, and its headers take several times longer to compile optimised.
set_source_files_properties(api/inspect/report.cpp PROPERTIES COMPILE_OPTIONS -O0)
cubefold_source_hash(reduce candidates_version reduce/*.h reduce/*.cpp)
