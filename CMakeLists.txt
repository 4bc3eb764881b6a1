cmake_minimum_required(VERSION 3.22)
project(depth_perception)
option(INSTALL_PYTHON_SOURCES "OFF when pip installs src/ itself" ON)

foreach(package ament_cmake ament_cmake_python rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()

file(GLOB messages RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)
include(cmake/prune_includes.cmake)

if(INSTALL_PYTHON_SOURCES)
  # rosidl has already called ament_python_install_package() for this name, and it cannot be called
  # twice. Installing after it also replaces its empty __init__.py.
  install(DIRECTORY src/${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
          PATTERN "__pycache__" EXCLUDE)
endif()

function(install_executable name module destination)
  # `colcon build --symlink-install` links to this very file, so it has to be executable itself.
  configure_file(cmake/executable.in executables/${name} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/executables/${name} DESTINATION ${destination})
endfunction()

foreach(node depth_node elevation_node occupancy_node perception_node evaluator_node)
  install_executable(${node} ros.${node} lib/${PROJECT_NAME})
endforeach()
if(INSTALL_PYTHON_SOURCES)
  install_executable(depth-perception cli.main bin)
endif()

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
