perdure_part(base PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(perdure_base PUBLIC PERDURE_VERSION_TEXT="${PROJECT_VERSION}")
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  # It has moved fmt::format and fmt::join out of the lighter headers that we include.
  target_compile_options(perdure_base PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include fmt/ranges.h>")
endif()
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(base/plugin.cpp PROPERTIES
                            COMPILE_DEFINITIONS PERDURE_BIN_TO_LIB="${bin_to_lib}")
if(URING_FOUND)
  target_link_libraries(perdure_base PRIVATE PkgConfig::URING)
  target_compile_definitions(perdure_base PRIVATE PERDURE_HAVE_URING)
endif()

perdure_part(kernels PRIVATE PkgConfig::HWY PkgConfig::ISAL PkgConfig::XXHASH)
# Highway has each file include itself, once for each instruction set.
set_target_properties(perdure_kernels PROPERTIES UNITY_BUILD OFF)
# A fused multiply-add would make a table's rows, and a verdict at the tolerance itself, depend on
# the processor.
set_source_files_properties(kernels/floats.cpp kernels/rows.cpp PROPERTIES
                            COMPILE_OPTIONS -ffp-contract=off)

perdure_part(net PUBLIC perdure_base PRIVATE perdure_kernels ${CMAKE_DL_LIBS})
if(UCX_FOUND)
  perdure_plugin(ucx SOURCES net/ucx/link.cpp EXPORTS net/ucx/exports.map
                 LINK perdure_net PkgConfig::UCX)
else()
  message(STATUS "Leaving out RDMA: it needs UCX 1.12 or later")
endif()

perdure_part(device PUBLIC perdure_base PRIVATE ${CMAKE_DL_LIBS})
perdure_plugin(cuda SOURCES device/cuda/cuda_driver.cpp EXPORTS device/cuda/exports.map
               LINK perdure_device)

perdure_part(storage/format PUBLIC perdure_base perdure_kernels
             PRIVATE PkgConfig::LZ4 PkgConfig::ZSTD)
perdure_part(storage/modules PUBLIC perdure_format PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(perdure_modules PRIVATE ${PROJECT_SOURCE_DIR}/include)
perdure_part(storage/remote PUBLIC perdure_format perdure_net)
perdure_part(storage/tiers PUBLIC perdure_base PRIVATE perdure_remote)
add_subdirectory(storage/s3)
perdure_part(storage/fingerprint PUBLIC perdure_format perdure_tiers)
perdure_part(storage/arrays PUBLIC perdure_format
             PRIVATE PkgConfig::ISAL nlohmann_json::nlohmann_json)
add_subdirectory(storage/arrays/hdf5)
perdure_part(storage/store PUBLIC perdure_device perdure_fingerprint perdure_modules perdure_net
             PRIVATE nlohmann_json::nlohmann_json)
perdure_part(storage/files PUBLIC perdure_format)
perdure_part(storage/interchange PUBLIC perdure_store)

perdure_part(checkpoint/staging PUBLIC perdure_store)
perdure_part(checkpoint/redundancy PUBLIC perdure_staging)
perdure_part(checkpoint/engine PUBLIC perdure_redundancy)
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(perdure_engine PRIVATE PERDURE_LIB_TO_BIN="${lib_to_bin}")
perdure_part(checkpoint/stopping PUBLIC perdure_engine)
perdure_part(checkpoint/client PUBLIC perdure_stopping)
perdure_part(checkpoint/elastic PUBLIC perdure_client)

perdure_part(memory/classes PUBLIC perdure_base)
if(HWLOC_FOUND)
  perdure_plugin(hwloc SOURCES memory/classes/hwloc/reader.cpp
                 EXPORTS memory/classes/hwloc/exports.map LINK perdure_classes PkgConfig::HWLOC)
else()
  message(STATUS "Leaving out classes of memory: they need hwloc 2.5 or later")
endif()

perdure_part(analysis/history PUBLIC perdure_arrays perdure_store)
perdure_part(analysis/compare PUBLIC perdure_client perdure_history)
perdure_part(analysis/live PUBLIC perdure_compare)

perdure_part(memory/pool PUBLIC perdure_remote)
perdure_part(memory/advisor PUBLIC perdure_pool
             PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
perdure_part(memory/far PUBLIC perdure_remote)
target_include_directories(perdure_far PUBLIC ${PROJECT_SOURCE_DIR}/include)

perdure_part(training/models PUBLIC perdure_client)
perdure_part(training/rows PUBLIC perdure_store)
perdure_part(training/redo PUBLIC perdure_rows)
perdure_part(training/undo PUBLIC perdure_rows PRIVATE ${CMAKE_DL_LIBS})
perdure_part(training/tables PUBLIC perdure_client perdure_redo perdure_remote perdure_undo)
perdure_part(training/neardata PUBLIC perdure_pool perdure_tables)
perdure_part(cluster/jobs PUBLIC perdure_stopping)

if(SQLite3_FOUND)
  perdure_part(storage/database PUBLIC perdure_base PRIVATE SQLite3::SQLite3)
endif()
add_subdirectory(analysis)
add_subdirectory(cluster)
