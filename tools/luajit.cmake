# Chooses the LuaJIT to link, as LUAJIT_ARCHIVE.
#
# Debian 12's compiler reuses a table's length after the table has grown through another reference,
# so that sound scripts give wrong answers. Its luajit2 package is mended, but installing that would
# remove the machine's luajit, so it is only unpacked here.
find_program(LUAJIT_PROGRAM luajit REQUIRED)
find_library(SYSTEM_LUAJIT libluajit-5.1.a REQUIRED)
set(LUAJIT_ARCHIVE ${SYSTEM_LUAJIT})

execute_process(COMMAND ${LUAJIT_PROGRAM} ${PROJECT_SOURCE_DIR}/spec/support/stale_lengths.lua
  RESULT_VARIABLE IS_FAULTY ERROR_QUIET)
if(NOT IS_FAULTY)
  return()
endif()

set(UNPACKED ${PROJECT_BINARY_DIR}/luajit2)
set(MENDED_LUAJIT ${UNPACKED}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libluajit-5.1.a)
if(NOT EXISTS ${MENDED_LUAJIT})
  file(MAKE_DIRECTORY ${UNPACKED})
  execute_process(COMMAND sh -c "apt-get -qq download libluajit2-5.1-dev && dpkg -x *.deb ."
    WORKING_DIRECTORY ${UNPACKED} ERROR_VARIABLE COMPLAINT)
endif()

if(EXISTS ${MENDED_LUAJIT})
  set(LUAJIT_ARCHIVE ${MENDED_LUAJIT})
else()
  message(WARNING "Without libluajit2-5.1-dev, policies run at a quarter of their speed. ${COMPLAINT}")
  add_compile_definitions(LUAJIT_HAS_STALE_LENGTHS)
endif()
