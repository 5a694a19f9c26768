# Writes the C file of the version and the commit. It runs in every build, and leaves the file alone
# if nothing has changed.
# Usage: cmake -DROOT=... -DVERSION=... -DOUTPUT=... -P version.cmake

# `git archive` puts the commit here.
set(COMMIT "$Format:%h$")

if(EXISTS ${ROOT}/.git)
  execute_process(COMMAND git -C ${ROOT} rev-parse --short HEAD
    OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE)
  # Untracked files count, since the build takes whatever sources it finds.
  execute_process(COMMAND git -C ${ROOT} --no-optional-locks status --porcelain
    OUTPUT_VARIABLE CHANGES)
endif()

if(NOT COMMIT MATCHES "^[0-9a-f]+$")
  set(COMMIT unknown)
elseif(CHANGES)
  string(APPEND COMMIT -dirty)
endif()

file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
const char *const build_version = "${VERSION}";
const char *const build_commit = "${COMMIT}";
]])
