find_package(ZLIB REQUIRED)

weir_rooms(weir_files files)
target_link_libraries(weir_files PUBLIC weir_sql ZLIB::ZLIB)
