cmake_minimum_required(VERSION 3.16)
project(drivecap_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

set(DRIVECAP_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH
  "The Python that runs the nodes. It needs the dependencies in setup.py.")

# The ROS wheels export include folders of the machine that built them, which CMake refuses.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  set(existing "")
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}")
      list(APPEND existing "${folder}")
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${existing}")
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Annotation.msg
  msg/DrivingCaption.msg
  msg/Evidence.msg
  msg/PredictedControl.msg
  msg/StorySentence.msg
  msg/Window.msg
  msg/WindowSpec.msg
  srv/TellStory.srv
  DEPENDENCIES builtin_interfaces sensor_msgs std_msgs)

# The generator exports NumPy's include folder, which CMake refuses if the environment is in the checkout.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# ament_python_install_package would clash with the generator, which installs a package of the same name.
ament_get_python_install_dir(python_dir)
install(DIRECTORY drivecap_ros DESTINATION ${python_dir} PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY models DESTINATION ${python_dir}/${PROJECT_NAME})
install(DIRECTORY msg/ DESTINATION ${python_dir}/${PROJECT_NAME}/definitions)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

foreach(executable window inference can_decoder overlay markers speech story recorder player autopilot pipeline)
  configure_file(tools/executable.in executables/${executable} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/executables/${executable} DESTINATION lib/${PROJECT_NAME})
endforeach()

if(BUILD_TESTING)
  add_test(NAME pytest COMMAND ${DRIVECAP_PYTHON} -m pytest WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(pytest PROPERTIES TIMEOUT 2400)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
