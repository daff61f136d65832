add_executable(bench_filter filter.c)
target_link_libraries(bench_filter PRIVATE weir::weir)
