set(LOAD ${CMAKE_CURRENT_SOURCE_DIR}/load)
file(GLOB LOAD_SOURCES CONFIGURE_DEPENDS load/*.c)
add_custom_command(
  OUTPUT ${GENERATED}/lean.pb-c.c ${GENERATED}/lean.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${GENERATED} --proto_path=${LOAD} --proto_path=${ROOT}/core/rpc/proto
          ${LOAD}/lean.proto
  DEPENDS load/lean.proto)

add_executable(heddle-load ${LOAD_SOURCES} ${GENERATED}/lean.pb-c.c)
target_link_libraries(heddle-load PRIVATE core)
set_target_properties(heddle-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
