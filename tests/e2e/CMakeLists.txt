add_executable(e2e_app app.c topologies.c)
target_link_libraries(e2e_app PRIVATE weir::weir)
