# librdkafka and OpenSSL: the system's, or those under WEIR_RDKAFKA_PREFIX. A process has only one
# OpenSSL, so if librdkafka comes with its own, the native client must link that one.
pkg_check_modules(openssl REQUIRED libssl>=3 libcrypto>=3)
if(WEIR_RDKAFKA_PREFIX)
  set(rdkafka_INCLUDE_DIRS ${WEIR_RDKAFKA_PREFIX}/include)
  set(folder ${WEIR_RDKAFKA_PREFIX}/lib)
  if(NOT EXISTS ${folder}/librdkafka.so)
    message(FATAL_ERROR "There is no ${folder}/librdkafka.so. Run: scripts/setup librdkafka")
  endif()
  # As flags, or CMake warns for each program that the folder has its own zlib.
  set(rdkafka_LINK_LIBRARIES -L${folder} -Wl,-rpath,${folder} -lrdkafka ${openssl_LDFLAGS})
else()
  pkg_check_modules(rdkafka REQUIRED rdkafka)
  list(APPEND rdkafka_LINK_LIBRARIES ${openssl_LINK_LIBRARIES})
endif()
list(APPEND rdkafka_INCLUDE_DIRS ${openssl_INCLUDE_DIRS})
add_library(weir::rdkafka INTERFACE IMPORTED)
target_link_libraries(weir::rdkafka INTERFACE ${rdkafka_LINK_LIBRARIES})

# A prefix holds other libraries' headers too, so only the room that needs it gets to see it.
function(weir_use_rdkafka_headers folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  set_source_files_properties(${sources} PROPERTIES INCLUDE_DIRECTORIES "${rdkafka_INCLUDE_DIRS}")
endfunction()
