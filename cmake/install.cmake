# What `cmake --install` lays out, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

# The prefix is filled in when installing, since `--prefix` and CPack may choose another.
function(weir_install_library name description requires)
  install(TARGETS lib${name} EXPORT weir-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set(prefix "@CMAKE_INSTALL_PREFIX@")
  set(libdir "\${prefix}")
  set(includedir "\${prefix}")
  cmake_path(APPEND libdir ${CMAKE_INSTALL_LIBDIR})
  cmake_path(APPEND includedir ${CMAKE_INSTALL_INCLUDEDIR})
  if(WEIR_SANITIZE)
    set(more_flags " -fsanitize=${WEIR_SANITIZE}")
  endif()
  configure_file(${packaging}/library.pc.in ${name}.pc.in @ONLY)
  install(CODE "
    get_filename_component(CMAKE_INSTALL_PREFIX \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    string(MD5 place \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
    set(folder \"${PROJECT_BINARY_DIR}/pkgconfig/\${place}\")
    configure_file(\"${PROJECT_BINARY_DIR}/${name}.pc.in\" \"\${folder}/${name}.pc\" @ONLY)
    set(libdir \"\${CMAKE_INSTALL_PREFIX}\")
    cmake_path(APPEND libdir \"${CMAKE_INSTALL_LIBDIR}\")
    file(INSTALL \"\${folder}/${name}.pc\" DESTINATION \"\${libdir}/pkgconfig\")
    file(REMOVE_RECURSE \"\${folder}\")")
endfunction()

weir_install_library(weir "Kafka Streams as a C library" "")
if(WEIR_SQL)
  weir_install_library(weir-sql "SQL pipelines for libweir" "weir = ${PROJECT_VERSION}")
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weir TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(EXPORT weir-targets NAMESPACE weir:: DESTINATION ${config_folder})
file(WRITE ${PROJECT_BINARY_DIR}/weir-config.cmake
     "include(\${CMAKE_CURRENT_LIST_DIR}/weir-targets.cmake)\n")
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weir-config.cmake ${PROJECT_BINARY_DIR}/weir-config-version.cmake
        DESTINATION ${config_folder})

install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

if(WEIR_COMMAND)
  add_custom_command(OUTPUT weir.1.gz
    COMMAND ${packaging}/man-page $<TARGET_FILE:weir> > weir.1
    COMMAND gzip -9nf weir.1
    DEPENDS weir ${packaging}/man-page ${packaging}/weir.1.in)
  add_custom_target(man_page ALL DEPENDS weir.1.gz)
  install(TARGETS weir)
  install(FILES ${PROJECT_BINARY_DIR}/weir.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${packaging}/weir.bash RENAME weir
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Weir project")
  set(CPACK_PACKAGE_DESCRIPTION "Streams and tables, joins, windows and exactly-once, from C or from SQL, on
files or on Kafka. This package has the weir command, libweir, libweir-sql
and their headers.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata) # SQL's time zones are read from its files
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS kcat)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
