/* host.h - the trusted Lua VM: the command line, the manager's slow paths, the simulator.
 * It calls C through the FFI, and C never calls back into it. */
#pragma once

/* Runs heddle.cli with these arguments, and returns its exit status. */
int host_run(int argc, char **argv);
