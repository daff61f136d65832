add_executable(e2e_app app.c stall.c topologies.c)
target_link_libraries(e2e_app PRIVATE weir::weir ${CMAKE_DL_LIBS})
