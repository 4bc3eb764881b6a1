# The ROS wheels export include folders of the machine that built them, which CMake refuses.
# Keep the ones that exist: on a stock ROS install that is all of them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(folders)
    foreach(folder IN LISTS folders)
      if(NOT EXISTS "${folder}")
        list(REMOVE_ITEM folders "${folder}")
      endif()
    endforeach()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endforeach()

# Nor may a target export a folder of the checkout, which is where `make` puts .venv and its NumPy.
set(generated ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${generated})
  get_target_property(folders ${generated} INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM folders REPLACE "^(/.*/numpy/.*)$" "$<BUILD_INTERFACE:\\1>")
  set_target_properties(${generated} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
endif()
