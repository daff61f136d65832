pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(weir_test_support INTERFACE)
target_include_directories(weir_test_support INTERFACE .)
target_link_libraries(weir_test_support INTERFACE weir_sim_broker weir_core PkgConfig::cmocka)
if(support)
  add_library(weir_test_helpers STATIC ${support})
  target_include_directories(weir_test_helpers PUBLIC .)
  target_link_libraries(weir_test_helpers PUBLIC weir_core PkgConfig::cmocka)
  target_link_libraries(weir_test_support INTERFACE weir_test_helpers)
endif()

# unit/ROOM/NAME_test.c becomes the test ROOM_NAME_test, linked with that room's library.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*/*_test.c)
foreach(file ${unit_tests})
  string(REGEX REPLACE "unit/(.*)/(.*)\\.c" "\\1" room ${file})
  string(REGEX REPLACE "unit/(.*)/(.*)\\.c" "\\1_\\2" name ${file})
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:weir_${room}> weir_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Larger harnesses each have a folder with its own CMakeLists.txt.
weir_add_folders(.)
