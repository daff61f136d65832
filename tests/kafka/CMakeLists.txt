weir_use_rdkafka_headers(${CMAKE_CURRENT_SOURCE_DIR})

# The native client on a scripted cluster, which takes over its connections and its clock.
add_executable(kafka_faults_test reader_cases.c writer_cases.c rig.c scripted_cluster.c wires.c
               ../sim/allocator.c)
target_link_libraries(kafka_faults_test PRIVATE weir_test_support)
foreach(function connect epoll_wait clock_gettime malloc calloc realloc aligned_alloc strdup free)
  target_link_options(kafka_faults_test PRIVATE LINKER:--wrap=${function})
endforeach()
set_property(SOURCE wires.c ../sim/allocator.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
add_test(NAME kafka_faults_test COMMAND kafka_faults_test)

# Either client on a real broker, for test_clients_agree.py.
add_executable(kafka_records records.c)
target_link_libraries(kafka_records PRIVATE weir_core)
