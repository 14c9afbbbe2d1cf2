file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
add_executable(perdure_cli ${sources})
set_target_properties(perdure_cli PROPERTIES OUTPUT_NAME perdure)
target_include_directories(perdure_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_cli PRIVATE perdure_compare perdure_group_adapter perdure_interchange
                      perdure_files perdure_jobs perdure_models CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_libraries(perdure_cli PRIVATE perdure_advisor perdure_neardata)
target_compile_options(perdure_cli PRIVATE -ffunction-sections -fdata-sections)
target_link_options(perdure_cli PRIVATE LINKER:--gc-sections)

# The demo's solver runs only under the launcher of the MPI that it was built with.
set_source_files_properties(system/programs.cpp PROPERTIES
                            COMPILE_DEFINITIONS PERDURE_MPIEXEC="${MPIEXEC_EXECUTABLE}")

# The work is done in the libraries, so optimising the verbs further would only slow the build.
target_compile_options(perdure_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

target_link_libraries(perdure_cli PRIVATE perdure_classes)
if(TARGET perdure_hwloc_plugin)
  add_dependencies(perdure_cli perdure_hwloc_plugin)
endif()
if(TARGET perdure_hdf5_plugin)
  add_dependencies(perdure_cli perdure_hdf5_plugin)
endif()
