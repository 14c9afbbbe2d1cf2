file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(perdure_profile_cli ${sources})
set_target_properties(perdure_profile_cli PROPERTIES OUTPUT_NAME perdure-profile)
target_link_libraries(perdure_profile_cli
                      PRIVATE perdure_profile perdure_traces perdure_arrays perdure_yaml)
add_dependencies(perdure_cli perdure_profile_cli)
file(GLOB stagger_sources CONFIGURE_DEPENDS stagger/*.cpp)
target_sources(perdure_profile_cli PRIVATE ${stagger_sources})
target_include_directories(perdure_profile_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_profile_cli PRIVATE perdure_stagger)
target_link_libraries(perdure_profile_cli PRIVATE perdure_recording)
add_dependencies(perdure_profile_cli perdure_recorder_plugin)

file(GLOB comparing CONFIGURE_DEPENDS compare/*.cpp)
add_library(perdure_comparing STATIC ${comparing})
target_include_directories(perdure_comparing PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_comparing
                      PRIVATE perdure_variation perdure_shell nlohmann_json::nlohmann_json)
target_link_libraries(perdure_profile_cli PRIVATE perdure_comparing)
