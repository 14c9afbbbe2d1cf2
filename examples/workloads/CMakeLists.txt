add_executable(perdure_workloads agents.cpp block_cache.cpp kv.cpp main.cpp memory.cpp options.cpp
               scan.cpp spikes.cpp worker.cpp)
target_link_libraries(perdure_workloads PRIVATE perdure::perdure Threads::Threads)
set_target_properties(perdure_workloads PROPERTIES OUTPUT_NAME perdure-workloads)
