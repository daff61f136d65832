# The target `programs` is all that the Python tests may run: everything but the unit tests, each
# of which costs a whole link-time optimisation in a release build.
function(weir_add_programs folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|SHARED|MODULE" AND NOT target MATCHES "_test$|^weir_sim")
      add_dependencies(programs ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    weir_add_programs(${child})
  endforeach()
endfunction()

add_custom_target(programs)
weir_add_programs(${PROJECT_SOURCE_DIR})
