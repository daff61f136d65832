pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

# PCRE2 is for the SQL functions, which are built on this room.
weir_rooms(weir_format format)
target_link_libraries(weir_format PUBLIC weir_core PkgConfig::utf8proc PkgConfig::pcre2)
