cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Kafka Streams as a C library and a command")

option(WEIR_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE WEIR_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -fno-semantic-interposition)
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(ROCKSDB_LIBRARY rocksdb REQUIRED)

# A static library of every source file in the given rooms.
function(weir_rooms target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE rooms)
  list(TRANSFORM rooms APPEND /*.c OUTPUT_VARIABLE c_files)
  list(TRANSFORM rooms APPEND /*.cpp OUTPUT_VARIABLE cpp_files)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${c_files} ${cpp_files})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wconversion -Wshadow)
endfunction()

weir_rooms(weir_core base state operators topology runtime memory kafka api)
target_link_libraries(weir_core PUBLIC PkgConfig::rdkafka PkgConfig::xxhash ${ROCKSDB_LIBRARY}
                      Threads::Threads m)

foreach(part format sql files http cli)
  include(cmake/${part}.cmake OPTIONAL)
endforeach()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
