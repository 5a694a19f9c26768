file(GLOB LOAD_SOURCES CONFIGURE_DEPENDS load/*.c)

add_executable(heddle-load ${LOAD_SOURCES})
target_link_libraries(heddle-load PRIVATE core)
set_target_properties(heddle-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
