add_executable(sql_allocation_test allocation_test.c)
target_link_libraries(sql_allocation_test PRIVATE weir_sql weir_test_support)
target_link_options(sql_allocation_test PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
add_test(NAME sql_allocation_test COMMAND sql_allocation_test)
