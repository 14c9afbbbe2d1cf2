if(NOT TARGET perdure_s3_plugin)
  return()
endif()

perdure_unit_test(storage/s3 perdure_s3 perdure_test_support)
target_sources(test_s3 PRIVATE ../tiers/tier_conformance.cpp)
add_dependencies(test_s3 perdure_s3_plugin)
set_source_files_properties(server.cpp PROPERTIES COMPILE_DEFINITIONS
                            PERDURE_S3_SERVERS="${PROJECT_SOURCE_DIR}/tests/system/s3_servers.py")
