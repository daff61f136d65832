# librdkafka: the system's, or the one under WEIR_RDKAFKA_PREFIX.
if(WEIR_RDKAFKA_PREFIX)
  set(rdkafka_INCLUDE_DIRS ${WEIR_RDKAFKA_PREFIX}/include)
  set(folder ${WEIR_RDKAFKA_PREFIX}/lib)
  if(NOT EXISTS ${folder}/librdkafka.so)
    message(FATAL_ERROR "There is no ${folder}/librdkafka.so. Run: scripts/setup librdkafka")
  endif()
  # As flags, or CMake warns for each program that the folder has its own zlib.
  set(rdkafka_LINK_LIBRARIES -L${folder} -Wl,-rpath,${folder} -lrdkafka)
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
