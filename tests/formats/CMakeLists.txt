add_executable(every_store every_store.c)
target_link_libraries(every_store PRIVATE weir::weir weir::sql)
