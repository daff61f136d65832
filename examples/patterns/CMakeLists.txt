add_library(pattern_demo STATIC demo.c)
target_link_libraries(pattern_demo PUBLIC weir::weir)

# NAME.c is a pattern, and NAME.out is what it must print.
file(GLOB outputs CONFIGURE_DEPENDS *.out)
foreach(output ${outputs})
  get_filename_component(name ${output} NAME_WE)
  add_executable(pattern_${name} ${name}.c)
  target_link_libraries(pattern_${name} PRIVATE pattern_demo)
  add_test(NAME pattern_${name}
           COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:pattern_${name}> -DEXPECTED=${output} -P
                   ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endforeach()
