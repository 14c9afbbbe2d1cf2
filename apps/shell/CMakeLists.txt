# What the command-line programs share: verbs, output and child processes.
file(GLOB sources CONFIGURE_DEPENDS *.cpp output/*.cpp system/*.cpp)
add_library(perdure_shell STATIC ${sources})
target_include_directories(perdure_shell PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_shell PUBLIC perdure_base
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# The demo's solver runs only under the launcher of the MPI that it was built with.
set_source_files_properties(system/programs.cpp PROPERTIES
                            COMPILE_DEFINITIONS PERDURE_MPIEXEC="${MPIEXEC_EXECUTABLE}")

if(YAML_FOUND)
  add_library(perdure_yaml STATIC input/yaml_file.cpp)
  target_link_libraries(perdure_yaml PUBLIC perdure_shell PRIVATE PkgConfig::YAML)
endif()
