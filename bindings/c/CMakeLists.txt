add_library(perdure_group_adapter STATIC group_adapter.cpp)
target_link_libraries(perdure_group_adapter PUBLIC perdure_binding_headers perdure_client)

perdure_c_library(perdure
  api_checkpoint.cpp api_open.cpp api_protect.cpp api_restore.cpp array_region.cpp boundary.cpp
  layout.cpp region_table.cpp selection.cpp serialized_region.cpp series_handle.cpp)
target_sources(perdure PRIVATE api_files.cpp api_models.cpp file_area.cpp file_restore.cpp)
target_sources(perdure PRIVATE api_pool.cpp)
target_link_libraries(perdure PRIVATE perdure_remote)
add_library(perdure::perdure ALIAS perdure)
target_link_libraries(perdure PRIVATE perdure_elastic perdure_files perdure_group_adapter perdure_live
                      perdure_models)
target_include_directories(perdure INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

target_sources(perdure PRIVATE api_heap.cpp)
target_link_libraries(perdure PRIVATE perdure_classes)

target_sources(perdure PRIVATE api_far.cpp)
target_link_libraries(perdure PRIVATE perdure_far)
