# The libFuzzer targets. tools/fuzz.sh builds and runs them.
set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(settings INTERFACE
  ${SANITIZERS} -fsanitize=fuzzer-no-link -O1 -fno-omit-frame-pointer)
target_link_options(settings INTERFACE ${SANITIZERS})

function(add_fuzz_target name)
  add_executable(fuzz_${name} ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE core)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzz_target(rpc rpc.c rpc_caller.c)

foreach(name credentials configuration traces)
  add_fuzz_target(${name} lua_target.c scratch.c)
  target_compile_definitions(fuzz_${name} PRIVATE
    FUZZ_ROOT="${ROOT}" FUZZ_MODULE="spec.fuzz.${name}")
  target_link_options(fuzz_${name} PRIVATE -Wl,--wrap=access) # see scratch.c
endforeach()

# Tracing the line hook's own comparisons would only slow it down.
set_source_files_properties(lua_target.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
