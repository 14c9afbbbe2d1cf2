file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(perdure_fabric_cli ${sources})
set_target_properties(perdure_fabric_cli PROPERTIES OUTPUT_NAME perdure-fabric)
target_link_libraries(perdure_fabric_cli PRIVATE perdure_advisor perdure_drivers perdure_jobs
                      perdure_redfish perdure_yaml)
add_dependencies(perdure_cli perdure_fabric_cli)
