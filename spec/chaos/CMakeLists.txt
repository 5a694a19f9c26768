# heddle-chaos is Heddle itself, with seams/ in place of the files that touch the outside world.
set(OUTSIDE
  base/clock base/log net/endpoint net/loop net/worker rpc/client rpc/server http/server
  manager/forks store/sqlite store/audit_file agent/home agent/supervisor_connections
  agent/logs agent/checks/sensors agent/checks/disk_probe
  zookeeper/client zookeeper/connection zookeeper/login zookeeper/session_closer)
list(JOIN OUTSIDE "|" OUTSIDE)
file(GLOB SEAMS CONFIGURE_DEPENDS seams/*.c)

add_executable(heddle-chaos ${ROOT}/core/main.c ${SEAMS}
  "$<FILTER:$<TARGET_OBJECTS:core>,EXCLUDE,/core/(${OUTSIDE})\\.c\\.o$>")
target_link_libraries(heddle-chaos PRIVATE settings)
# See seams/loop.c and seams/zookeeper.c.
target_link_options(heddle-chaos PRIVATE
  -Wl,--wrap=syscall,--wrap=uv_timer_init,--wrap=uv_timer_start,--wrap=uv_close,--wrap=uv_queue_work
  -Wl,--wrap=election_leads)
set_target_properties(heddle-chaos PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
