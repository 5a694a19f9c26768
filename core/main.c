/* Heddle is one executable. Its command line is Lua: see lua/heddle/cli. */
#include <signal.h>
#include <string.h>

#include "bindings/host.h"

int main(int argc, char **argv)
{
    return host_run(argc, argv);
}
