# The shared libraries that users link: weir::weir (libweir) and weir::sql (libweir-sql).
# Their sonames change only with a break, which docs/compatibility.md rules out.

# Made of the objects of the given static libraries, and linked to what those need from outside.
function(weir_shared_library name alias)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/lib${name}.map)
  add_library(lib${name} SHARED)
  add_library(weir::${alias} ALIAS lib${name})
  foreach(part ${ARGN})
    target_sources(lib${name} PRIVATE $<TARGET_OBJECTS:${part}>)
    get_target_property(needs ${part} LINK_LIBRARIES)
    list(FILTER needs EXCLUDE REGEX "^weir_")
    target_link_libraries(lib${name} PRIVATE ${needs})
  endforeach()
  target_include_directories(lib${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(lib${name} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  if(WEIR_SANITIZE)
    target_link_options(lib${name} INTERFACE -fsanitize=${WEIR_SANITIZE})
  else()
    target_link_options(lib${name} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${alias}
    VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
endfunction()

weir_shared_library(weir weir weir_core)
set_target_properties(libweir PROPERTIES LINKER_LANGUAGE C)

if(WEIR_SQL)
  weir_shared_library(weir-sql sql weir_sql weir_format)
  # libweir exports only its public API, so libweir-sql has a private copy of the files of base/
  # that it calls. They must define no public function and no variable: a second error.c, say, would
  # make errors that libweir cannot free.
  target_sources(libweir-sql PRIVATE
                 "$<FILTER:$<TARGET_OBJECTS:weir_core>,INCLUDE,/src/base/(hash|heap|pool)[.]c[.]o$>")
  set_target_properties(libweir-sql PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(libweir-sql PUBLIC libweir PRIVATE m)
endif()
