file(GLOB comparing CONFIGURE_DEPENDS compare/*.cpp)
add_library(perdure_comparing STATIC ${comparing})
target_include_directories(perdure_comparing PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_comparing
                      PRIVATE perdure_variation perdure_shell nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cpp stagger/*.cpp)
add_executable(perdure_profile_cli ${sources})
set_target_properties(perdure_profile_cli PROPERTIES OUTPUT_NAME perdure-profile)
target_include_directories(perdure_profile_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perdure_profile_cli PRIVATE perdure_comparing perdure_profile perdure_recording
                      perdure_stagger perdure_traces perdure_yaml)
# Of the kernels it uses only the hash. Loading Highway would take longer than most queries.
target_link_options(perdure_profile_cli PRIVATE LINKER:--as-needed)
# Else the build tree's run path would be padding, which has the loader search the current folder.
set_target_properties(perdure_cli perdure_profile_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(perdure_profile_cli perdure_recorder_plugin)
add_dependencies(perdure_cli perdure_profile_cli)
