list(APPEND threaded_suites classes)
perdure_unit_test(memory/classes perdure_classes)
if(TARGET perdure_hwloc_plugin)
  # The tests make machines of their own with it.
  target_link_libraries(test_classes PRIVATE PkgConfig::HWLOC)
  target_compile_definitions(test_classes PRIVATE PERDURE_HAVE_HWLOC)
  add_dependencies(test_classes perdure_hwloc_plugin)
endif()
