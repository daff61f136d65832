weir_rooms(weir_cli cli)
target_link_libraries(weir_cli PUBLIC weir_http weir_files)

# main() comes from weir_cli. CMake wants a source file all the same.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/command.c CONTENT "int main(int, char **);\n")
add_executable(weir ${PROJECT_BINARY_DIR}/command.c)
target_link_libraries(weir PRIVATE weir_cli)
set_target_properties(weir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
