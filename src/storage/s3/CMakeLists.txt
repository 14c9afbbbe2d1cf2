# The S3 client is a plug-in, so that only processes that use a bucket load libcurl and OpenSSL.

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(../tiers/bucket_tier.cpp TARGET_DIRECTORY perdure_tiers PROPERTIES
                            COMPILE_DEFINITIONS PERDURE_BIN_TO_LIB="${bin_to_lib}")

if(NOT CURL_FOUND OR NOT OPENSSL_FOUND)
  message(STATUS "Leaving out S3: it needs libcurl and OpenSSL")
  return()
endif()

perdure_part(storage/s3 PUBLIC perdure_tiers PRIVATE CURL::libcurl OpenSSL::Crypto)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
add_library(perdure_s3_plugin MODULE plugin/entry.cpp)
target_link_libraries(perdure_s3_plugin PRIVATE perdure_s3)
target_link_options(perdure_s3_plugin PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
if(NOT PERDURE_SANITIZE)
  target_link_options(perdure_s3_plugin PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(perdure_s3_plugin PROPERTIES
                      OUTPUT_NAME perdure-s3
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/perdure
                      LINK_DEPENDS ${exports})
