add_executable(weir_scripts check.c example.c main.c print.c script.c shrink.c statements.c)
target_link_libraries(weir_scripts PRIVATE weir_sim_parts weir_sql)
set_target_properties(weir_scripts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A few seeds are worth having under the sanitizers. test_scripts.py has more.
add_test(NAME script_seeds COMMAND weir_scripts 1001 1010)
