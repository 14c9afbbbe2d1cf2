# It is loaded into any program, so it needs the C library alone, and no sanitizer's either.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
perdure_plugin(recorder SOURCES ${sources} EXPORTS exports.map LINK ${CMAKE_DL_LIBS})
target_include_directories(perdure_recorder_plugin PRIVATE ${PROJECT_BINARY_DIR}/parts/events
                           ${PROJECT_BINARY_DIR}/parts/recording)
target_compile_options(perdure_recorder_plugin PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all
                       -fasynchronous-unwind-tables -U_GLIBCXX_ASSERTIONS)
# Binding a symbol later would take kilobytes of what may be a signal handler's stack.
target_link_options(perdure_recorder_plugin PRIVATE -fno-sanitize=all LINKER:-z,now)
set_target_properties(perdure_recorder_plugin PROPERTIES LINKER_LANGUAGE C)
