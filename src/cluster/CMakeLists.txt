if(NOT (SQLite3_FOUND AND YAML_FOUND AND BEAST_INCLUDE_DIR AND CURL_FOUND AND TARGET OpenSSL::SSL
        AND OPENSSL_VERSION VERSION_GREATER_EQUAL 3 AND nlohmann_json_VERSION VERSION_GREATER_EQUAL 3.11))
  message(STATUS "Leaving out `perdure fabric`: it needs SQLite, yaml-cpp, Boost's headers, "
                 "libcurl, OpenSSL 3 and nlohmann-json 3.11")
  return()
endif()

# A request's time goes into syncs and hardware, so optimising further would only slow the build.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

perdure_part(cluster/fabric PUBLIC perdure_database PRIVATE nlohmann_json::nlohmann_json)
perdure_part(cluster/http PUBLIC perdure_net nlohmann_json::nlohmann_json
             PRIVATE CURL::libcurl OpenSSL::SSL)
target_include_directories(perdure_http SYSTEM PRIVATE ${BEAST_INCLUDE_DIR})
set_source_files_properties(http/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(PERDURE_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Asio has fences, which ThreadSanitizer passes over.
  target_compile_options(perdure_http PRIVATE -Wno-tsan)
endif()
perdure_part(cluster/drivers PUBLIC perdure_fabric perdure_http PRIVATE perdure_remote)
perdure_part(cluster/redfish PUBLIC perdure_fabric perdure_http)
set_target_properties(perdure_fabric perdure_redfish PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
file(GLOB assets CONFIGURE_DEPENDS redfish/assets/*)
perdure_assets(perdure_redfish fabric_assets.hpp ${assets})
