file(GLOB runner CONFIGURE_DEPENDS runner/*.c)
add_executable(oracle_runner ${runner})
target_link_libraries(oracle_runner PRIVATE weir_core)

foreach(name relational_test merge_order_test)
  add_executable(oracle_${name} ${name}.c)
  target_link_libraries(oracle_${name} PRIVATE weir_test_support)
  add_test(NAME oracle_${name} COMMAND oracle_${name})
endforeach()
