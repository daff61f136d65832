add_executable(purchases main.c job.c)
target_link_libraries(purchases PRIVATE weir::weir weir::sql)
