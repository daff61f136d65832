# librdkafka: the system's, or the one under WEIR_RDKAFKA_PREFIX.
if(WEIR_RDKAFKA_PREFIX)
  set(rdkafka_INCLUDE_DIRS ${WEIR_RDKAFKA_PREFIX}/include)
  set(rdkafka_LINK_LIBRARIES ${WEIR_RDKAFKA_PREFIX}/lib/librdkafka.so)
  if(NOT EXISTS ${rdkafka_LINK_LIBRARIES})
    message(FATAL_ERROR "There is no ${rdkafka_LINK_LIBRARIES}. Run: scripts/setup librdkafka")
  endif()
else()
  pkg_check_modules(rdkafka REQUIRED rdkafka)
endif()
add_library(weir::rdkafka INTERFACE IMPORTED)
target_link_libraries(weir::rdkafka INTERFACE ${rdkafka_LINK_LIBRARIES})

# A prefix holds other libraries' headers too, so only the room that needs it gets to see it.
function(weir_use_rdkafka_headers folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  set_source_files_properties(${sources} PROPERTIES INCLUDE_DIRECTORIES "${rdkafka_INCLUDE_DIRS}")
endfunction()
