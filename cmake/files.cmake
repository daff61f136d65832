find_package(ZLIB REQUIRED)

weir_rooms(weir_files files)
target_link_libraries(weir_files PUBLIC $<TARGET_NAME_IF_EXISTS:weir_sql>
                      $<TARGET_NAME_IF_EXISTS:weir_format> weir_core ZLIB::ZLIB)
