# The simulated broker. Only tests link it.
file(GLOB broker_sources CONFIGURE_DEPENDS broker/*.c)
add_library(weir_sim_broker STATIC ${broker_sources})
target_include_directories(weir_sim_broker PUBLIC ..)
target_link_libraries(weir_sim_broker PUBLIC weir_core)
target_compile_options(weir_sim_broker PRIVATE -Wconversion -Wshadow)

add_library(weir_sim_parts OBJECT allocator.c answer.c callbacks.c faults.c pipelines.c scenario.c
            trial.c world.c)
target_link_libraries(weir_sim_parts PUBLIC weir_test_support)
# Callbacks have fixed signatures.
target_compile_options(weir_sim_parts PUBLIC -Wno-unused-parameter)
foreach(function malloc calloc realloc aligned_alloc strdup free)
  target_link_options(weir_sim_parts PUBLIC LINKER:--wrap=${function})
endforeach()
set_source_files_properties(allocator.c PROPERTIES COMPILE_OPTIONS -fno-lto)

add_executable(weir_sim main.c)
target_link_libraries(weir_sim PRIVATE weir_sim_parts)
set_target_properties(weir_sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(sim_warm_test warm_test.c)
target_link_libraries(sim_warm_test PRIVATE weir_sim_parts PkgConfig::cmocka)
set_target_properties(sim_warm_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(sim_building_test building_test.c)
target_link_libraries(sim_building_test PRIVATE weir_sim_parts weir_sql PkgConfig::cmocka)
add_test(NAME sim_building COMMAND sim_building_test)

# One seed for each pipeline, which is worth having under the sanitizers. test_simulation.py has more.
add_test(NAME sim_seeds COMMAND weir_sim 1001 1021)
add_test(NAME sim_allocations COMMAND weir_sim --allocations 199 --records 30 1001 1005)
