weir_rooms(weir_sql sql)
target_link_libraries(weir_sql PUBLIC weir_format weir_core)
