add_library(veloc_client SHARED
            c_api.cpp client.cpp cpp_api.cpp inherited_files.cpp open_checkpoint.cpp
            open_restart.cpp originals.cpp protected_regions.cpp restart_outcome.cpp restart_source.cpp
            routed_file.cpp shared_client.cpp version_finder.cpp)
add_library(veloc::client ALIAS veloc_client)
target_include_directories(veloc_client PUBLIC
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(veloc_client
                      PUBLIC MPI::MPI_CXX
                      PRIVATE perdure_client perdure_group_adapter perdure_interchange perdure_live
                              perdure_mpi_group)
# nodelete: MPI keeps a callback into the library, which must therefore outlast dlclose.
target_link_options(veloc_client PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--as-needed LINKER:-z,nodelete)
if(NOT PERDURE_SANITIZE)
  target_link_options(veloc_client PRIVATE LINKER:--no-undefined)
endif()
# No VERSION: programs that were linked against VeloC ask for libveloc-client.so.
set_target_properties(veloc_client PROPERTIES
                      OUTPUT_NAME veloc-client
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
