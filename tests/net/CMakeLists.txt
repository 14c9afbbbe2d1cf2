perdure_unit_test(net perdure_faulty_network)
target_compile_definitions(test_net PRIVATE PERDURE_HAVE_UCX=$<TARGET_EXISTS:perdure_ucx_plugin>)
if(TARGET perdure_ucx_plugin)
  add_dependencies(test_net perdure_ucx_plugin)
endif()

# A listener in a process of its own, for tests to stop and kill.
add_executable(net_peer peer/main.cpp)
target_link_libraries(net_peer PRIVATE perdure_net)
set_target_properties(net_peer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(test_net net_peer)
target_compile_definitions(test_net PRIVATE PERDURE_NET_PEER="$<TARGET_FILE:net_peer>")
