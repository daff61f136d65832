pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

weir_rooms(weir_http http)
target_link_libraries(weir_http PUBLIC weir_files PkgConfig::microhttpd)

# Each file of the status page becomes a weir_bytes, such as weir_page_index_html.
function(weir_embed_page)
  set(source "#include <weir/base.h>\n")
  foreach(name ${ARGN})
    set(path ${PROJECT_SOURCE_DIR}/src/http/page/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
    string(MAKE_C_IDENTIFIER ${name} id)
    string(APPEND source "static const uint8_t ${id}[] = {${bytes}};\n"
           "const weir_bytes weir_page_${id} = {${id}, sizeof ${id}};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/status_page.c CONTENT "${source}")
  target_sources(weir_http PRIVATE ${PROJECT_BINARY_DIR}/status_page.c)
endfunction()

weir_embed_page(index.html status.css status.js)
