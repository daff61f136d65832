add_executable(heartbeats heartbeats.c)
target_link_libraries(heartbeats PRIVATE weir::weir)
