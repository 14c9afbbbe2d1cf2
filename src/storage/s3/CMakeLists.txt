# The S3 client is a plug-in, so that only processes that use a bucket load libcurl and OpenSSL.

if(NOT CURL_FOUND OR NOT OPENSSL_FOUND)
  message(STATUS "Leaving out S3: it needs libcurl and OpenSSL")
  return()
endif()

perdure_part(storage/s3 PUBLIC perdure_tiers PRIVATE CURL::libcurl OpenSSL::Crypto)
perdure_plugin(s3 SOURCES plugin/entry.cpp EXPORTS plugin/exports.map LINK perdure_s3)
